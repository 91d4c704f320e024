#include "resource/resource.h"

#include "net/user_file.h"

namespace snp {

std::string EngineCall::stack() const {
  constexpr std::string_view urnPrefix = "urn:pulumi:";
  if (!address.starts_with(urnPrefix)) return environmentVariable("TF_WORKSPACE");
  return address.substr(urnPrefix.size(), address.find("::") - urnPrefix.size());
}

}  // namespace snp
