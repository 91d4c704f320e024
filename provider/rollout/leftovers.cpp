#include "rollout/leftovers.h"
#include "rollout/checks.h"

#include <algorithm>

#include "model/detachment.h"
#include "rollout/node_move.h"
#include "rollout/run.h"

namespace snp {
namespace {

constexpr const char* undone = "Undone by `safenodepool undo`.";

bool ranToItsEnd(const Record& record) {
  if (record.history.empty()) return true;
  const RunEntry& last = record.history.back();
  return last.endedAt && last.outcome != "Stopped";
}

bool isUnfinished(const Leftover& leftover) {
  if (leftover.detachedPods > 0) return true;
  if (isPoolLineage(leftover.lineage) && leftover.record) return !ranToItsEnd(*leftover.record);
  return leftover.markedNodes > 0;
}

bool wasDeletingMachines(const Record& record) {
  for (auto run = record.history.rbegin(); run != record.history.rend(); ++run) {
    if (run->phases.empty()) continue;
    const std::string& phase = run->phases.back().name;
    const bool open = !run->endedAt || run->outcome == "Stopped";
    return open && (phase.starts_with("Deleting") || phase.starts_with("Removing"));
  }
  return false;
}

bool holdsMask(const std::string& text) {
  return text.find("[secret]") != std::string::npos;
}

bool holdsMask(const Labels& entries) {
  return std::ranges::any_of(entries,
                             [](const auto& entry) { return holdsMask(entry.first + entry.second); });
}

Result<std::unique_ptr<Run>> resume(const Context& context, Cluster& cluster, const RolloutSettings& settings,
                                    const Leftover& leftover) {
  Record identity = leftover.record.value_or(Record{leftover.lineage});
  identity.history.clear();
  SNP_LET(run, Run::begin(context, cluster, settings, identity, "Undoing the unfinished work."));
  SNP_TRY(cluster.load(Cluster::Scope::everything));
  SNP_TRY(cluster.follow());
  return std::move(run);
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
    if (!lineage.empty() && isUnfinished(leftover)) leftovers.push_back(std::move(leftover));
  }
  return leftovers;
}

bool isMasked(const PoolSpec& spec) {
  const MachineTemplate& machines = spec.machines;
  return holdsMask(spec.name) || holdsMask(spec.logicalName) || holdsMask(machines.labels) ||
         holdsMask(machines.fields) || holdsMask(machines.openFields) || holdsMask(spec.liveFields) ||
         std::ranges::any_of(machines.taints, [](const Taint& taint) { return holdsMask(taint.text()); });
}

Result<> undoMove(const Context& context, Cluster& cluster, const RolloutSettings& settings,
                  const Leftover& leftover, bool keepPods) {
  SNP_LET(run, resume(context, cluster, settings, leftover));
  const auto back =
      keepPods || !leftover.record ? dropMarks(*run) : moveBack(*run, MoveNotes::of(*leftover.record));
  if (back) {
    // A guard's record remembers its selectors, and tells the next `up` that there is work again.
    const bool keepsRecord = leftover.record && leftover.lineage.starts_with(guardPrefix);
    return keepsRecord ? run->journal().end(Ending::rolledBack, undone) : run->forget();
  }
  const auto released = run->releasePods().and_then([&] { return run->reopen(run->markedNodes()); });
  const std::string message = fmt::format(
      "Could not move the pods back: {}\n{} Run `safenodepool undo` again to go on, or with --keep-pods "
      "to leave the pods where they are.",
      sentenceOf(back.error()),
      released ? "Every node is open again." : "Nodes may still be closed: " + sentenceOf(released.error()));
  std::ignore = run->journal().end(Ending::stopped, message);
  return fail(Error{back.error().kind, message});
}

Result<bool> releasePool(const Context& context, Cluster& cluster, const Leftover& leftover, bool settled) {
  const RolloutSettings settings;
  SNP_LET(run, resume(context, cluster, settings, leftover));
  const bool reopens = settled || !leftover.record || !wasDeletingMachines(*leftover.record);
  SNP_TRY(settled ? dropMarks(*run) : run->releasePods());
  if (reopens) SNP_TRY(run->reopen(run->markedNodes()));
  if (!leftover.record) {
    SNP_TRY(run->forget());
  } else if (settled) {
    SNP_TRY(run->journal().end(Ending::rolledBack, undone));
  } else {
    SNP_TRY(run->journal().end(Ending::stopped, "`safenodepool undo` undid the cluster's part only."));
  }
  return reopens;
}

}  // namespace snp
