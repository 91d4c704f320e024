#include "rollout/record/availability.h"

#include "model/keys.h"

namespace snp {
namespace {

constexpr const char* noReadyNode = "NoReadyNode";

}  // namespace

bool neverCameUp(const Record& record) {
  const Condition* available = lookUp(record.conditions, "Available");
  return !record.backend.empty() && available != nullptr && !available->holds &&
         available->reason != noReadyNode;
}

Condition availabilityOf(const Record& record, const Snapshot& snapshot, WallTime now) {
  const Condition* found = lookUp(record.conditions, "Available");
  Condition stored = found != nullptr ? *found : Condition{};
  if (neverCameUp(record)) return {false, "NotCreated", "The pool has not come up yet.", stored.since};
  if (record.backend.empty() || !record.applied || record.applied->logicalName.empty()) return stored;

  bool hasNodes = false;
  bool ready = false;
  for (const auto& [name, node] : snapshot.nodes) {
    if (valueOf(node.labels, keys::pool) != record.applied->logicalName) continue;
    hasNodes = true;
    ready |= node.ready;
  }
  // An imported or renamed pool's nodes are sure to have the label only once a run has finished.
  if (!hasNodes && (record.history.empty() || record.history.back().outcome != "Finished")) return stored;
  const bool holds = ready || (!hasNodes && record.applied->size == 0);
  if (holds == stored.holds) return stored;
  return holds ? Condition{true, "AsExpected", "", now}
               : Condition{false, noReadyNode, "None of the pool's nodes is Ready.", now};
}

}  // namespace snp
