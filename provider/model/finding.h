#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/finding_codes.h"
#include "model/plan_format.h"
#include "model/settings.h"

namespace snp {

struct Finding {
  FindingCode code;
  std::string subject;  // "shop/postgres", "pool workers"
  std::string cause;    // no full stop
  std::string wayOn;    // whole sentences
  std::string input;    // the input to change, such as "exoscale.instanceType"; may be empty
  Consent consent;      // that the user has given for the subject
  Occasion occasion = Occasion::apply;
  std::optional<Override> offer;        // the entry of rollout.overrides that would let the run go on
  std::vector<Override> furtherOffers;  // for one that is about several workloads

  Severity severity() const { return severityOf(code.consequence, consent, occasion); }
  bool blocks() const { return severity() == Severity::blocker; }
  bool isAccepted() const { return consent.covers(code.consequence); }
};

using Findings = std::vector<Finding>;

Findings withSeverity(const Findings& findings, Severity severity);
bool blocks(const Findings& findings);

// Indented lines, grouped by code. A brief text has only a few of each code.
std::string describe(const Findings& findings, PlanFormat format = planFormatOfEnvironment());
// A list in Markdown. Each item starts with a line break.
std::string markdownOf(const Findings& findings);
// The notes among the findings, as lines of the plan. Each line starts with a line break.
std::string planLinesOf(const Findings& findings, PlanFormat format = planFormatOfEnvironment());

}  // namespace snp
