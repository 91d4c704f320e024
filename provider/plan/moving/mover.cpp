#include "plan/moving/mover.h"

#include <algorithm>
#include <utility>

#include "plan/moving/decide.h"

namespace snp {
namespace {

// Time for another rollout to see our marks, and for us to see a move that it began just before.
constexpr Duration watchRoundTrip = 4s;

}  // namespace

Mover::Mover(const Snapshot& snapshot, const RolloutSettings& settings, const std::string& lineage)
    : snapshot_(snapshot), settings_(settings), otherRollouts_(lineage), index_(snapshot), nodes_(snapshot) {}

void Mover::setDrain(const Drain& drain) {
  if (drain == drain_) return;
  drain_ = drain;
  drainChanged_ = true;
}

Step Mover::next(Changes changes, Instant now, WallTime wallNow) {
  decidedAt_ = now;
  updateIndexes(changes, now, wallNow);
  const DrainView view{snapshot_, drain_,   settings_,      *chooser_, index_,
                       nodes_,    history_, otherRollouts_, now,       wallNow};
  room_->update(view, changes);
  memory_.timers.advance(now);
  Names changedNodes = noteChangedNodes(changes);
  const bool wasWaiting = !std::exchange(otherRolloutWait_, waitForOtherRollouts()).empty();

  Names due = chooseDue(view, changes.everything || wasWaiting == otherRolloutWait_.empty());
  forgetLastDecisions(due);
  Observation seen = observe(view, due, memory_);
  seen.nodes = std::move(changedNodes);
  seen.paused = drain_.paused || drain_.givingBack || !otherRolloutWait_.empty();
  for (const auto& status : seen.statuses) room_->expect(status);

  Step step = conclude(decide(view, std::move(seen), memory_, totals_, *room_), now);
  step.reconsidered = std::move(due);
  return step;
}

void Mover::updateIndexes(Changes& changes, Instant now, WallTime wallNow) {
  // A patch that did not come about has changed nothing, and is still needed.
  changes.nodes.merge(std::exchange(nodesToPatch_, {}));
  changes.everything |= otherRollouts_.observe(snapshot_, now, wallNow, changes.includeNodes());
  changes.everything |= std::exchange(drainChanged_, false);
  if (changes.everything) {
    changes = {.everything = true};
    agenda_ = {};
    totals_ = {};
    room_ = std::make_unique<Room>();
    chooser_ = std::make_unique<MethodChooser>(snapshot_, settings_, drain_.self, wallNow);
  }
  history_.observe(snapshot_, changes, now, wallNow);
  agenda_.touch(index_.update(changes));
  agenda_.touch(nodes_.update(changes, drain_));
  for (const auto& name : changes.nodes) touchWorkloadsOn(name);
  for (const auto& ns : chooser_->update(changes, wallNow)) agenda_.touch(index_.workloadsIn(ns));
  agenda_.notice(changes);
}

void Mover::touchWorkloadsOn(const std::string& node) {
  for (const auto& [pod, workload] : index_.podsOn(node)) {
    if (!workload->staysOnNode) agenda_.touch(workload->uid);
  }
}

Names Mover::noteChangedNodes(const Changes& changes) {
  Names changed = changes.nodes;
  if (changes.everything) {
    memory_.markedNodes.clear();
    for (const auto& [name, node] : snapshot_.nodes) changed.insert(changed.end(), name);
  }
  for (const auto& name : changed) {
    if (const Node* node = nodes_[name].node; node != nullptr && isExcluded(*node)) {
      memory_.excludedAt.try_emplace(name, decidedAt_);
    } else {
      memory_.excludedAt.erase(name);
    }
    memory_.markedNodes.erase(name);
    if (nodes_[name].marks.leaving && nodes_[name].leaving) memory_.markedNodes.insert(name);
  }
  return changed;
}

std::string Mover::waitForOtherRollouts() {
  const Duration sinceMarked =
      memory_.timers.heldFor(MoveCondition::nodesMarked, "", {static_cast<int>(memory_.markedNodes.size())});
  for (const auto& name : otherRollouts_.nodes()) {
    if (!snapshot_.nodes.at(name).unschedulable)
      return fmt::format("another pool's rollout to cordon its node {}", name);
  }
  if (otherRollouts_.lineages().empty() || sinceMarked >= watchRoundTrip) return {};
  return "another pool's rollout to see which nodes we are emptying";
}

Names Mover::chooseDue(const DrainView& view, bool all) {
  Names due = agenda_.takeDue(view.now);
  if (!memory_.newNodesProven) {
    const auto proves = [&](const std::string& uid) { return provesNewNodes(view, memory_, uid); };
    memory_.newNodesProven = drain_.goingBack || drain_.givingBack || std::ranges::any_of(due, proves);
    // Either every eviction may start now, or the first has to be chosen from all of them.
    all |= memory_.newNodesProven || !totals_.anyMoving(due);
  }
  if (all) {
    for (const auto& [uid, known] : memory_.workloads) due.insert(uid);
  }
  return due;
}

// A workload that waits for another's lock is decided on with it, since the lock may end now.
void Mover::forgetLastDecisions(Names& due) {
  for (Names next = due; !next.empty();) {
    for (const auto& uid : std::exchange(next, {})) {
      agenda_.dropAlarm(uid);
      room_->forget(uid);
      for (const auto& lock : totals_.remove(uid)) {
        for (const auto& waiting : agenda_.takeLockedBy(lock)) {
          if (due.insert(waiting).second) next.insert(waiting);
        }
      }
    }
  }
}

Step Mover::conclude(Decision decision, Instant now) {
  Step step{.actions = std::move(decision.actions), .anyPodMoved = !memory_.workloads.empty()};
  memory_.timers = std::move(decision.timers);
  for (const Action& action : step.actions) {
    if (const auto* patch = std::get_if<NodePatch>(&action)) nodesToPatch_.insert(patch->name);
  }
  for (WorkloadDecision& decided : decision.workloads) {
    if (decided.failure) step.failure = decided.failure;
    agenda_.schedule(decided);
    memory_.workloads.at(decided.summary.uid).timers = std::move(decided.timers);
    totals_.add(std::move(decided), now);
  }
  agenda_.releaseNodes([&](const std::string& node) { return room_->isCongested(node); });

  totals_.describe(step, now);
  step.moving = totals_.anyMoving();
  if (!step.failure && !drain_.givingBack && !step.waits.empty() && step.waits.front().expired())
    step.failure = step.waits.front().error();
  if (step.remaining() > 0 && !otherRolloutWait_.empty())
    step.waits.push_back(
        {otherRolloutWait_, "", memory_.timers.heldFor(MoveCondition::heldByOtherRollout, "")});
  if (const auto due = agenda_.nextDue(now)) step.lookAgainIn = std::min(step.lookAgainIn, *due - now);
  return step;
}

void Mover::apply(const Action& action, const ActionOutcome& outcome, Instant now) {
  if (outcome.kind == ActionOutcome::Kind::overtaken) return;
  if (const auto* detach = std::get_if<Detach>(&action)) {
    applyDetachment(*detach, outcome, now);
  } else if (const auto* evict = std::get_if<Evict>(&action)) {
    applyEviction(*evict, outcome, now);
  } else if (const auto* withdraw = std::get_if<Withdraw>(&action)) {
    applyWithdrawal(*withdraw, outcome, now);
  } else if (const auto* restore = std::get_if<Restore>(&action)) {
    memory_.workloads[restore->workload].withdrawals.erase(restore->pod.uid);
  } else if (const auto* question = std::get_if<AskReplicas>(&action)) {
    agenda_.touch(question->owner.uid);
    auto& workload = memory_.workloads[question->owner.uid];
    workload.replicas = outcome.replicas;
    workload.askedAt = now;
  }
}

bool Mover::noteRefusedReplacement(const std::string& workloadUid, const ActionOutcome& outcome,
                                   Instant now) {
  if (!outcome.problem) return false;
  memory_.workloads[workloadUid].replacementRefusal = {*outcome.problem, now};
  return true;
}

void Mover::applyDetachment(const Detach& detach, const ActionOutcome& outcome, Instant now) {
  if (noteRefusedReplacement(detach.workload, outcome, now)) return;
  auto& workload = memory_.workloads[detach.workload];
  if (outcome.kind == ActionOutcome::Kind::patchRefused) {
    workload.detachRefused = true;
    return;
  }
  noteMove(detach.workload, detach.readyBeforeMove, now);
  if (detach.rebalances) workload.rebalanced.insert(detach.patch.pod.uid);
}

void Mover::applyEviction(const Evict& evict, const ActionOutcome& outcome, Instant now) {
  if (!evict.workload.empty()) agenda_.touch(evict.workload);
  if (noteRefusedReplacement(evict.workload, outcome, now)) return;
  if (outcome.kind == ActionOutcome::Kind::unguarded) {
    memory_.refusals.erase(evict.pod.uid);
    memory_.foundUnguardedAt[evict.pod.uid] = now;
    return;
  }
  if (evict.replacement) memory_.workloads[evict.workload].replacementRefusal.reset();
  if (!evict.budget.empty()) memory_.budgetsAsked[evict.budget] = evict.budgetVersion;
  if (outcome.kind != ActionOutcome::Kind::done) {
    memory_.refusals[evict.pod.uid] = {outcome.message, outcome.kind == ActionOutcome::Kind::refusedByBudget,
                                       now};
    return;
  }
  memory_.refusals.erase(evict.pod.uid);
  if (evict.workload.empty()) return;
  auto& workload = memory_.workloads[evict.workload];
  ++workload.moves;
  workload.lastEvictionAt = decidedAt_;
  workload.givenUp |= evict.fitsNowhere;
  workload.withdrawals.erase(evict.pod.uid);
  if (!evict.boundNode.empty()) workload.clearedNodes.insert(evict.boundNode);
  if (evict.readyBeforeMove) noteMove(evict.workload, *evict.readyBeforeMove, now);
}

void Mover::applyWithdrawal(const Withdraw& withdraw, const ActionOutcome& outcome, Instant now) {
  const Evict& evict = withdraw.eviction;
  auto& workload = memory_.workloads[evict.workload];
  if (outcome.kind == ActionOutcome::Kind::patchRefused) {
    const bool byReadiness = std::holds_alternative<ReadinessPatch>(withdraw.patch);
    (byReadiness ? workload.readinessRefusal : workload.labelsRefusal) =
        outcome.message.empty() ? "no reason given" : outcome.message;
    return;
  }
  if (outcome.kind == ActionOutcome::Kind::evictedInstead) return applyEviction(evict, {}, now);
  if (outcome.kind != ActionOutcome::Kind::done) return applyEviction(evict, outcome, now);
  memory_.refusals.erase(evict.pod.uid);
  workload.withdrawals[evict.pod.uid] += withdraw.isRepeat ? 1 : 0;
  workload.givenUp |= evict.fitsNowhere;
  if (evict.readyBeforeMove) noteMove(evict.workload, *evict.readyBeforeMove, now);
  if (evict.budget.empty()) return;
  memory_.budgetsAsked[evict.budget] = evict.budgetVersion;
  if (evict.readyBeforeMove) memory_.withdrawnUnder[evict.budget] = evict.pod.key();
}

void Mover::noteMove(const std::string& workloadUid, int readyBeforeMove, Instant now) {
  auto& workload = memory_.workloads[workloadUid];
  workload.readyBeforeMove = readyBeforeMove;
  workload.lastMoveAt = now;
  workload.rehearsed = true;
  workload.replacementRefusal.reset();
}

}  // namespace snp
