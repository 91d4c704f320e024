#include "plugin/printable.h"

#include <nlohmann/json.hpp>

#include "base/secret.h"
#include "net/json.h"

namespace snp {

std::string validUtf8(const std::string& text) {
  return Json::parse(jsonText(text));
}

std::string printable(std::string text) {
  return validUtf8(redact(std::move(text)));
}

}  // namespace snp
