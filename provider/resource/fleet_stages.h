#pragma once

#include <string>
#include <vector>

#include "cloud/backend.h"
#include "fleet/look.h"

// Between a fleet's JSON and its plain values.
namespace snp {

inline constexpr const char* driftToken = "safenodepool:index:getDrift";

// What the schema cannot say of `stages`. Unknowns pass.
std::vector<InputProblem> stageProblems(const Json& stages);
// The stages are checked and known.
std::vector<fleet::Member> membersOf(const Json& stages, const Json& providerConfig);
// Each text is one stage, in YAML.
Result<std::vector<fleet::Member>> parseMembers(const std::vector<std::string>& texts);

Json jsonOf(const fleet::Report& report);
// With its format's number, for the command.
std::string jsonTextOf(const fleet::Report& report);

}  // namespace snp
