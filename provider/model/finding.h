#pragma once

#include <string>
#include <vector>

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
// Indented lines, grouped by code and capped.
std::string describe(const Findings& findings);

}  // namespace snp
