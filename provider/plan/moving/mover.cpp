#include "plan/moving/mover.h"

#include "plan/moving/decide.h"

namespace snp {

Step Mover::next(const Snapshot& snapshot, const Drain& drain, Instant now, WallTime wallNow) {
  otherRollouts_.observe(snapshot, now, wallNow);
  history_.observe(snapshot, now, wallNow);
  const MethodChooser chooser(snapshot, settings_, drain.self, wallNow);
  const DrainView view{snapshot, drain, settings_, chooser, history_, otherRollouts_, now, wallNow};

  Observation seen = observe(view, nodeMarks_, memory_);
  Decision decision = decide(view, std::move(seen), nodeMarks_, memory_);
  memory_.timers = std::move(decision.timers);
  return std::move(decision.step);
}

void Mover::apply(const Action& action, const Outcome& outcome, Instant now) {
  if (outcome.kind == Outcome::Kind::overtaken) return;
  if (const auto* detach = std::get_if<Detach>(&action)) {
    noteMove(detach->workload, detach->readyBeforeMove, now);
    if (detach->rebalances) memory_.workloads[detach->workload].rebalanced.insert(detach->patch.pod.uid);
  } else if (const auto* evict = std::get_if<Evict>(&action)) {
    applyEviction(*evict, outcome, now);
  } else if (const auto* question = std::get_if<AskReplicas>(&action)) {
    auto& workload = memory_.workloads[question->owner.uid];
    workload.replicas = outcome.replicas;
    workload.askedAt = now;
  }
}

void Mover::applyEviction(const Evict& evict, const Outcome& outcome, Instant now) {
  if (!evict.budget.empty()) memory_.budgetsAsked[evict.budget] = evict.budgetVersion;
  if (outcome.kind != Outcome::Kind::done) {
    memory_.refusals[evict.pod.uid] = {outcome.message, outcome.kind == Outcome::Kind::refusedByBudget, now};
    return;
  }
  memory_.refusals.erase(evict.pod.uid);
  if (evict.workload.empty()) return;
  auto& workload = memory_.workloads[evict.workload];
  ++workload.moves;
  if (!evict.boundNode.empty()) workload.clearedNodes.insert(evict.boundNode);
  if (evict.readyBeforeMove) noteMove(evict.workload, *evict.readyBeforeMove, now);
}

void Mover::noteMove(const std::string& workloadUid, int readyBeforeMove, Instant now) {
  auto& workload = memory_.workloads[workloadUid];
  workload.readyBeforeMove = readyBeforeMove;
  workload.lastMoveAt = now;
}

}  // namespace snp
