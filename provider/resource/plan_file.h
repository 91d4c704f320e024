#pragma once

#include <string>

#include "resource/resource.h"

namespace snp {

// Puts the resource's plan into the file that SAFENODEPOOL_PLAN_FILE names, if it names one. The sections of
// other resources stay. `kind` is "Pool" or "Guard", and `plan` is Markdown.
Result<> writePlanFile(const EngineCall& call, std::string_view kind, const std::string& plan,
                       const Findings& findings);

}  // namespace snp
