#pragma once

#include "base/text.h"
#include "builders.h"
#include "plan/preflight/preflight.h"

namespace snp {

// Two old nodes, in zones a and b, are replaced by two like them.
struct TwoNodes {
  Snapshot s;
  RolloutSettings settings;
  PreflightInput input{
      .lineage = "run", .leaving = {"o1", "o2"}, .expected = {.count = 2, .logicalName = "workers"}};
  Node& o1 = build::node(s, "o1", "a");
  Node& o2 = build::node(s, "o2", "b");

  Preflight run() const { return runPreflight(s, settings, input); }
  Pod& pod(const std::string& name) { return s.pods.at("shop/" + name); }
  std::string text() const { return describe(run().findings); }
  bool says(const std::string& words) const { return text().find(words) != std::string::npos; }
  // "blocker no-fit, warning gap".
  std::string found() const {
    std::vector<std::string> all;
    for (const Finding& f : run().findings) {
      all.push_back((f.severity == Severity::blocker   ? "blocker "
                     : f.severity == Severity::warning ? "warning "
                                                       : "note ") +
                    f.code);
    }
    return join(all, ", ");
  }
};

}  // namespace snp
