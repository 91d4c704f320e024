#pragma once

#include "base/background.h"
#include "rollout/run.h"

namespace snp {

// Runs one of the user's hooks for each node that has not had it, one node at a time, and notes that on the
// node. A failure stops the run. None runs while a run goes back.
class NodeHook {
 public:
  enum class When { beforeNode, afterNode };

  NodeHook(Run& run, When when);

  // Returns once all have had it.
  Result<> runFor(const Names& nodes);
  // Returns at once, with the nodes that have yet to have it. The hook of one of them runs in the background.
  Result<Names> poll(const Names& nodes);
  // For the hook that runs.
  Wait wait() const { return {fmt::format("the {} hook of node {}", name_, node_)}; }

 private:
  Result<> noteEnd(const std::optional<Result<>>& call);

  Run& run_;
  const std::optional<Hook>& hook_;
  std::string name_;
  bool NodeMarks::*hasRun_;
  std::string node_;
  Background<> call_;
};

}  // namespace snp
