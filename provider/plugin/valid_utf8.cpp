#include "plugin/valid_utf8.h"

#include <nlohmann/json.hpp>

#include "net/json.h"

namespace snp {

std::string validUtf8(const std::string& text) {
  return Json::parse(jsonText(text));
}

}  // namespace snp
