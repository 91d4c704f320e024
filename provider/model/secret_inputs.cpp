#include "model/secret_inputs.h"

#include <algorithm>

namespace snp {

bool SecretInputs::touch(const std::string& pointer) const {
  return std::ranges::any_of(pointers, [&](const std::string& secret) {
    return secret == pointer || secret.starts_with(pointer + "/") || pointer.starts_with(secret + "/");
  });
}

}  // namespace snp
