#pragma once

#include <string>
#include <vector>

#include "plan/moving/index/node_index.h"
#include "plan/moving/step.h"

namespace snp {

// What a gate judges by.
struct GateView {
  const Snapshot& snapshot;
  const Drain& drain;
  const NodeIndex& nodes;
  const HashTable<MovedWorkload>& workloads;  // by uid
  const Names& reconsidered;                  // the uids of those that may have changed since the last step
  Instant now;
};

struct GateAnswer {
  enum class Verdict {
    pass,
    wait,
    unhealthy,  // the new nodes are to blame, so the rollout goes back
    blocked,    // it cannot go on, and going back would not help
  };

  Verdict verdict = Verdict::pass;
  Wait wait;
  std::string reason;  // whole sentences, for `unhealthy` and `blocked`

  static GateAnswer waitFor(Wait wait) { return {Verdict::wait, std::move(wait)}; }
  static GateAnswer unhealthy(std::string reason) { return {Verdict::unhealthy, {}, std::move(reason)}; }
  static GateAnswer blocked(std::string reason) { return {Verdict::blocked, {}, std::move(reason)}; }
};

// One condition for the old machines to go.
class Gate {
 public:
  virtual ~Gate() = default;

  virtual GateAnswer check(const GateView& view) = 0;
};

}  // namespace snp
