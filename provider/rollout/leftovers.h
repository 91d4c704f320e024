#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "model/settings.h"
#include "rollout/record/record.h"

// Work that a run left in a cluster, and what can be done about it with no cloud.
namespace snp {

struct Leftover {
  std::string lineage;
  std::optional<Record> record;  // none if it is gone or unreadable
  int markedNodes = 0;
  int detachedPods = 0;

  // Its pool's or guard's name, or a move's selector.
  const std::string& name() const { return record && !record->name.empty() ? record->name : lineage; }
  // `pool "workers"`.
  std::string title() const;
};

// By lineage. An emptied node that is still in the cluster counts, unless its pool has deleted its machine.
std::vector<Leftover> findLeftovers(const Snapshot& snapshot, const std::vector<Document>& documents);

// Whether a part of it was masked as a secret, so that it no longer says what was applied.
bool isMasked(const PoolSpec& spec);

// For a move or a guard. With `keepPods` it only reopens nodes and reattaches pods.
Result<> undoMove(const Context& context, Cluster& cluster, const RolloutSettings& settings,
                  const Leftover& leftover, bool keepPods);

// For a pool: reattaches pods and reopens its nodes. Unless `settled`, the cloud may hold unfinished work,
// so the notes that the next run needs stay. Returns false if the nodes had to stay closed, since their
// machines were being deleted.
Result<bool> releasePool(const Context& context, Cluster& cluster, const Leftover& leftover, bool settled);

}  // namespace snp
