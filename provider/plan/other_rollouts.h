#pragma once

#include <string>

#include "model/snapshot.h"

namespace snp {

// The lineages of the `move` command and of guards start so. A pool's has no prefix.
inline constexpr std::string_view movePrefix = "move-";
inline constexpr std::string_view guardPrefix = "guard-";

bool isPoolLineage(std::string_view lineage);

// The name of a lineage's Lease, and of its record.
std::string objectNameOf(std::string_view lineage);

// The other rollouts that run in the cluster now. Their marks count only while their Lease is live.
class OtherRollouts {
 public:
  explicit OtherRollouts(std::string ownLineage) : own_(std::move(ownLineage)) {}

  // Returns whether the rollouts or their nodes are others than at the last call.
  bool observe(const Snapshot& snapshot, Instant now, WallTime wallNow, bool nodesChanged = true);

  bool includes(std::string_view lineage) const { return live_.contains(lineage); }
  const Names& lineages() const { return live_; }
  // Whether that rollout goes before ours, where both want to move one workload.
  bool goesFirst(std::string_view lineage) const { return includes(lineage) && lineage < own_; }
  // The nodes that they are to remove.
  const Names& nodes() const { return nodes_; }

 private:
  struct Renewal {
    std::string resourceVersion;
    Instant seenAt;
  };

  std::string own_;
  Table<Renewal> renewals_;
  Names live_;
  Names nodes_;
};

}  // namespace snp
