#pragma once

#include "base/text.h"
#include "builders.h"
#include "plan/preflight/preflight.h"

namespace snp {

// The server allows all but one kind of write.
template <class Write>
Rehearse answering(const DryRunAnswer& answer) {
  return [answer](const std::vector<DryRun>& writes) {
    std::vector<DryRunAnswer> answers;
    answers.reserve(writes.size());
    for (const DryRun& write : writes)
      answers.push_back(std::holds_alternative<Write>(write) ? answer
                                                             : DryRunAnswer{DryRunAnswer::Kind::allowed});
    return answers;
  };
}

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
  void crash(const std::string& name) {
    pod(name).ready = false;
    pod(name).problem = "CrashLoopBackOff";
  }
  // Puts a Deployment of one pod into another namespace.
  void moveTo(const std::string& ns, const std::string& name) {
    Pod moved = s.pods.extract("shop/" + name + "-0").mapped();
    moved.ns = s.controllers.at("uid-" + name).ns =
        s.controllers.at(moved.controller.value_or(OwnerReference{}).uid).ns = ns;
    s.pods[moved.key()] = moved;
  }
  std::string text() const { return describe(run().findings); }
  bool says(const std::string& words) const { return text().find(words) != std::string::npos; }
  // "blocker no-fit, warning gap".
  std::string found() const {
    std::vector<std::string> all;
    for (const Finding& f : run().findings) {
      all.push_back((f.severity() == Severity::blocker   ? "blocker "
                     : f.severity() == Severity::warning ? "warning "
                                                         : "note ") +
                    std::string(f.code.name));
    }
    return join(all, ", ");
  }
};

}  // namespace snp
