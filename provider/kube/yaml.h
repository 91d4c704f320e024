#pragma once

#include <string>

#include "base/result.h"
#include "net/json.h"

namespace snp {

// Reads one YAML or JSON document, with aliases and merge keys, within limits on nesting and on what aliases
// expand to. The error never quotes the text.
Result<Json> parseYamlOrJson(const std::string& text);

}  // namespace snp
