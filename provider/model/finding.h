#pragma once

#include <string>
#include <vector>

#include "model/plan_format.h"

namespace snp {

enum class Severity { note, warning, blocker };

struct Finding {
  Severity severity = Severity::blocker;
  std::string code;     // stable and kebab-case; the docs list each
  std::string subject;  // "shop/postgres", "pool workers"
  std::string cause;    // no full stop
  std::string wayOn;    // whole sentences
  std::string input;    // the input to change, such as "exoscale.instanceType"; may be empty
};

using Findings = std::vector<Finding>;

Findings withSeverity(const Findings& findings, Severity severity);
bool blocks(const Findings& findings);
// Indented lines, grouped by code. A brief text has only a few of each code.
std::string describe(const Findings& findings, PlanFormat format = planFormatOfEnvironment());

}  // namespace snp
