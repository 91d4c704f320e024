#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rollout/record/record.h"

// Work that a run left in a cluster.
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

// Whether it is the record of a `safenodepool move` whose nodes are gone.
bool isMoveThatIsOver(const Record& record, const Snapshot& snapshot, WallTime now);
// Deletes such records, as far as it can.
void forgetMovesThatAreOver(Cluster& cluster, WallTime now);

// Whether a part of it was masked as a secret, so that it no longer says what was applied.
bool isMasked(const PoolSpec& spec);

}  // namespace snp
