#pragma once

#include <optional>
#include <string>

#include "model/dry_run.h"
#include "plan/method/method.h"
#include "plan/traffic/traffic.h"

// The harms of stopping a ready pod that depend on more than the pod itself. The preview and the run both
// ask here.
namespace snp {

struct ReplacementProblem {
  FindingCode code;
  std::string cause;
  std::string wayOn;

  // Asking again may well give another answer.
  bool mayPass() const { return code == codes::webhookDown || code == codes::notRehearsed; }
};

// What the dry run of a replacement has shown. If the old pod stops first, not knowing is a problem too.
std::optional<ReplacementProblem> problemOf(const DryRunAnswer& answer, bool stopsFirst);

// The sentence that asks for a preStop sleep of this length.
std::string hookAdvice(const PodSpec& spec, Duration hook);

// One for each way in which a request can fail in spite of the withdrawal. `refusal` is the server's, if any.
Findings requestFindings(const Workload& workload, const Consent& consent, const Withdrawal& withdrawal,
                         const std::string& refusal = "");

}  // namespace snp
