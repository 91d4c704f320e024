#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/pool.h"
#include "model/snapshot.h"

namespace snp {

// Matches machines to their nodes. It is valid until the snapshot changes.
class NodeFinder {
 public:
  explicit NodeFinder(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // Null if it has not joined.
  const Node* nodeOf(const Machine& machine) const;

 private:
  const Snapshot& snapshot_;
  // Filled when a machine is first not found by its node's name.
  mutable std::unordered_map<std::string, std::vector<const Node*>> byInstanceId_;
};

Names nodesOf(const Snapshot& snapshot, const std::vector<Machine>& machines);
// Those that have no node.
std::vector<Machine> notJoined(const Snapshot& snapshot, std::vector<Machine> machines);

}  // namespace snp
