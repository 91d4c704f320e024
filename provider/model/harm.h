#pragma once

#include <string_view>

// The one policy for harm. The preview, the run, a delete and the clearance all ask severityOf().
namespace snp {

// What would come of going on.
enum class Consequence {
  dataLoss,
  downtime,       // a workload has no ready pod for a while, or requests fail
  noReturn,       // a pod that stops would not come back, or could never start again
  lastWorkloads,  // a cluster's last workloads would stop
  lostSetting,    // of a pool
  stall,          // the run would wait for what will not happen
  unchecked,      // a permission is missing, so we cannot tell whether a pod would come back
  notPermitted,   // the role lacks a rule that every rollout needs
  impossible,     // the change cannot be made as it was asked for
  notYet,         // the same, but the apply may first create what is missing
  closedGate,     // a fleet's rule forbids the change
  delay,          // the run may be slow or roll back, and nothing is harmed
  none,
};

// finding_codes.h has them all.
struct FindingCode {
  std::string_view name;
  Consequence consequence = Consequence::impossible;

  bool operator==(const FindingCode&) const = default;
};

// The harms that the user accepts. Each covers only itself.
struct Consent {
  bool dataLoss = false;
  bool downtime = false;
  bool noReturn = false;
  bool lastWorkloads = false;
  bool closedGate = false;

  bool covers(Consequence consequence) const;
};

// Who is asking: `safenodepool check`, an engine's preview, or a run that is about to act.
enum class Occasion { check, preview, apply };

// A note is a line of the plan.
enum class Severity { note, warning, blocker };

Severity severityOf(Consequence consequence, const Consent& consent, Occasion occasion = Occasion::apply);

// Whether a run may go on in spite of such a finding.
bool allows(const Consent& consent, const FindingCode& code);

}  // namespace snp
