// The part of node_move.h that takes a move back.
#include <algorithm>

#include "base/text.h"
#include "plan/workload.h"
#include "rollout/node_move.h"
#include "rollout/steps/empty_nodes.h"

namespace snp {
namespace {

// The workloads that had pods on the nodes which we began to empty.
Names movedWorkloads(const Run& run) {
  Names uids;
  for (const auto& name : run.markedNodes()) {
    for (const auto& [uid, baseline] : NodeMarks::of(run.snapshot().nodes.at(name)).baselines)
      uids.insert(uid);
  }
  return uids;
}

// What ran on the other nodes beforehand stays there.
Drain displacedPods(const Run& run, const Names& home, const PodHorizon& horizon) {
  Drain drain{.onlyPods = Names{}};
  const Names moved = movedWorkloads(run);
  for (const auto& [uid, workload] : groupWorkloads(run.snapshot())) {
    if (!moved.contains(uid)) continue;
    for (const Pod* pod : workload.pods) {
      const Node* node = lookUp(run.snapshot().nodes, pod->node);
      if (node == nullptr || home.contains(pod->node) || !horizon.precedes(*pod)) continue;
      // Another run's node is that run's to empty.
      if (!markedBy(*node).empty() && markedBy(*node) != run.lineage()) continue;
      drain.leaving.insert(pod->node);
      drain.onlyPods->insert(pod->uid);
    }
  }
  return drain;
}

Names openAmong(const Snapshot& snapshot, Names nodes) {
  std::erase_if(nodes, [&](const std::string& name) {
    const Node& node = snapshot.nodes.at(name);
    return node.unschedulable || !node.ready;
  });
  return nodes;
}

Result<> closeAllBut(Run& run, const Route& route) {
  Names others = route.targets(run.snapshot(), run.lineage());
  others.merge(route.bystanders(run.snapshot(), run.lineage()));
  std::erase_if(others, [&](const std::string& name) {
    const std::string& holder = markedBy(run.snapshot().nodes.at(name));
    return !holder.empty() && holder != run.lineage();
  });
  return run.mark(others, [](const Node&, NodeMarks& marks) { marks.cordoned = true; });
}

}  // namespace

Result<> dropMarks(Run& run) {
  SNP_TRY(run.releasePods());
  return run.mark(run.markedNodes(), [](const Node&, NodeMarks& marks) { marks = {}; });
}

Result<> moveBack(Run& run, const MoveNotes& notes) {
  const auto home = [&] { return notes.route.sources(run.snapshot()); };
  Names ours = run.markedNodes();
  const Names sources = home();
  std::erase_if(ours, [&](const std::string& name) { return !sources.contains(name); });
  SNP_TRY(run.reopen(ours));
  if (!notes.horizon || openAmong(run.snapshot(), home()).empty()) return dropMarks(run);

  run.phase("Moving pods back to " + counted(std::ssize(sources), "node"));
  // Closed first, so that no replacement lands there after we have looked.
  SNP_TRY(closeAllBut(run, notes.route));
  SNP_TRY(emptyNodes(run, {.goingBack = true}, [&](Drain& drain, bool) -> Result<> {
    SNP_TRY(closeAllBut(run, notes.route));
    Drain displaced = displacedPods(run, home(), *notes.horizon);
    drain.leaving = std::move(displaced.leaving);
    drain.onlyPods = std::move(displaced.onlyPods);
    drain.arrivals = openAmong(run.snapshot(), home());
    if (drain.arrivals.empty()) return fail(ErrorKind::blocked, "none of the old nodes can take pods.");
    return {};
  }));
  return dropMarks(run);
}

}  // namespace snp
