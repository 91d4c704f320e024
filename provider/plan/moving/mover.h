#pragma once

#include <optional>
#include <string>

#include "model/settings.h"
#include "plan/moving/index/agenda.h"
#include "plan/moving/index/drain_totals.h"
#include "plan/moving/index/room.h"
#include "plan/moving/mover_memory.h"

namespace snp {

struct Decision;

// Empties nodes without costing any workload more than it allows. It writes nothing itself: the caller
// carries out each step's actions, tells it what came of each, and asks again.
class Mover {
 public:
  Mover(const Snapshot& snapshot, const RolloutSettings& settings, const std::string& lineage);

  // Before the first step, and whenever the drain may have changed. If it has, the next step weighs
  // everything.
  void setDrain(const Drain& drain);
  // `changes` are the snapshot's since the last step. It decides again only on the workloads that they touch
  // or that are due. Nothing is remembered of an action for being planned.
  Step next(Changes changes, Instant now, WallTime wallNow);
  void apply(const Action& action, const ActionOutcome& outcome, Instant now);

  // By uid, as of the last step. They point into the snapshot.
  const HashTable<MovedWorkload>& workloads() const { return totals_.workloads(); }
  const NamespaceIndex& namespaces() const { return chooser_->namespaces(); }
  const NodeIndex& nodes() const { return nodes_; }

 private:
  void updateIndexes(Changes& changes, Instant now, WallTime wallNow);
  void touchWorkloadsOn(const std::string& node);
  // Returns the nodes whose marks have to be checked.
  Names noteChangedNodes(const Changes& changes);
  // Why no move may start yet, if so.
  std::string waitForOtherRollouts();
  Names chooseDue(const DrainView& view, bool all);
  // It adds to `due`.
  void forgetLastDecisions(Names& due);
  Step conclude(Decision decision, Instant now);
  // Returns whether the outcome was such a refusal.
  bool noteRefusedReplacement(const std::string& workloadUid, const ActionOutcome& outcome, Instant now);
  void applyDetachment(const Detach& detach, const ActionOutcome& outcome, Instant now);
  void applyEviction(const Evict& evict, const ActionOutcome& outcome, Instant now);
  void applyWithdrawal(const Withdraw& withdraw, const ActionOutcome& outcome, Instant now);
  void noteMove(const std::string& workloadUid, int readyBeforeMove, Instant now);

  const Snapshot& snapshot_;
  const RolloutSettings& settings_;
  Drain drain_;
  bool drainChanged_ = true;
  MoverMemory memory_;

  // These follow the snapshot.
  OtherRollouts otherRollouts_;
  PodHistory history_;
  WorkloadIndex index_;
  NodeIndex nodes_;
  std::unique_ptr<MethodChooser> chooser_;
  std::unique_ptr<Room> room_;

  // These follow from the last decisions.
  Agenda agenda_;
  DrainTotals totals_;
  Names nodesToPatch_;
  std::string otherRolloutWait_;
  Instant decidedAt_;  // the time of the last step
};

}  // namespace snp
