#pragma once

#include "model/changes.h"
#include "plan/hash_table.h"
#include "rollout/record/receipt.h"

namespace snp {

// Writes into a receipt when Services lose their last ready endpoint, and when they have one again.
class ServiceWatch {
 public:
  // Returns whether a gap has begun or ended.
  bool observe(const Snapshot& snapshot, const Changes& changes, WallTime now, Receipt& receipt);

 private:
  bool observeService(const Snapshot& snapshot, const std::string& key, WallTime now, Receipt& receipt);

  HashTable<bool> wasServed_;  // by the Service's key, at the last look
};

// For machines that are removed with pods still on them.
void noteListedPodsOn(const Names& nodes, const Snapshot& snapshot, Receipt& receipt);

}  // namespace snp
