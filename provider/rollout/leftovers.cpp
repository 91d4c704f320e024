#include "rollout/leftovers.h"

#include <algorithm>

#include "model/detachment.h"
#include "plan/node_marks.h"
#include "plan/other_rollouts.h"
#include "rollout/node_route.h"

namespace snp {
namespace {

bool hasWorkLeft(const Leftover& leftover) {
  if (leftover.detachedPods > 0) return true;
  if (isPoolLineage(leftover.lineage) && leftover.record) return isUnfinished(*leftover.record);
  return leftover.markedNodes > 0;
}

bool holdsMask(const std::string& text) {
  return text.find("[secret]") != std::string::npos;
}

bool holdsMask(const Labels& entries) {
  return std::ranges::any_of(entries,
                             [](const auto& entry) { return holdsMask(entry.first + entry.second); });
}

}  // namespace

std::string Leftover::title() const {
  const char* kind = isPoolLineage(lineage)             ? "pool"
                     : lineage.starts_with(guardPrefix) ? "guard"
                                                        : "the move from";
  return fmt::format(R"({} "{}")", kind, name());
}

std::vector<Leftover> findLeftovers(const Snapshot& snapshot, const std::vector<Document>& documents) {
  Table<Leftover> byLineage;
  for (const auto& document : documents) {
    if (const auto record = decodeRecord(document)) byLineage[record->lineage].record = *record;
  }
  for (const auto& [name, node] : snapshot.nodes) ++byLineage[markedBy(node)].markedNodes;
  for (const auto& [key, pod] : snapshot.pods) {
    const auto note = Detachment::of(pod);
    if (note && !pod.terminating()) ++byLineage[note->lineage].detachedPods;
  }
  std::vector<Leftover> leftovers;
  for (auto& [lineage, leftover] : byLineage) {
    leftover.lineage = lineage;
    if (!lineage.empty() && hasWorkLeft(leftover)) leftovers.push_back(std::move(leftover));
  }
  return leftovers;
}

bool isMoveThatIsOver(const Record& record, const Snapshot& snapshot, WallTime now) {
  if (!record.lineage.starts_with(movePrefix) || isRunning(record, snapshot, now)) return false;
  const bool hasMarks =
      std::ranges::any_of(snapshot.nodes,
                          [&](const auto& entry) { return markedBy(entry.second) == record.lineage; }) ||
      std::ranges::any_of(snapshot.pods,
                          [&](const auto& entry) { return isDetachedBy(entry.second, record.lineage); });
  // The nodes that a finished move emptied keep their marks, so any others have only inherited its selector.
  return !hasMarks && (lastRunFinished(record) || MoveNotes::of(record).route.sources(snapshot).empty());
}

void forgetMovesThatAreOver(Cluster& cluster, WallTime now) {
  for (const Document& document : cluster.listDocuments().value_or(std::vector<Document>{})) {
    const auto record = decodeRecord(document);
    if (!record || !isMoveThatIsOver(*record, cluster.snapshot(), now)) continue;
    // This fails if a run has taken the Lease meanwhile.
    const Lease* lease = lookUp(cluster.snapshot().leases, document.name);
    if (lease == nullptr || cluster.deleteLease(*lease)) std::ignore = cluster.deleteDocument(document.name);
  }
}

bool isMasked(const PoolSpec& spec) {
  const MachineTemplate& machines = spec.machines;
  return holdsMask(spec.name) || holdsMask(spec.logicalName) || holdsMask(machines.labels) ||
         holdsMask(machines.fields) || holdsMask(machines.openFields) || holdsMask(spec.liveFields) ||
         std::ranges::any_of(machines.taints, [](const Taint& taint) { return holdsMask(taint.text()); });
}

}  // namespace snp
