#pragma once

#include <string>
#include <vector>

#include "base/front_end.h"
#include "model/finding.h"

// The overrides that a refusal offers.
namespace snp {

inline constexpr const char* offersHeading = "To accept what each line gives up instead";

// Those of the blockers, merged into one for each workload.
std::vector<Override> offersOf(const Findings& findings);

// The blockers, and then their offers as one block to paste.
std::string describeBlockers(const Findings& findings, FrontEnd frontEnd);
// The block alone, after a line that says where it goes. Empty if there is no offer.
std::string describeOffers(const Findings& findings, FrontEnd frontEnd);

// For a finding that stops a run: its fix, and its offer in a sentence.
std::string adviceOf(const Finding& finding);

}  // namespace snp
