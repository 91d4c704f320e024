#include "plan/moving/index/agenda.h"

#include <utility>

namespace snp {
namespace {

// Each needs at least one write to get on, so no step could serve more.
constexpr size_t mostTakenFromQueue = mostWritesAtOnce;

}  // namespace

void Agenda::notice(const Changes& changes) {
  for (const auto& key : changes.budgets) {
    if (auto waiting = awaitingBudget_.extract(key)) touch(std::move(waiting.mapped()));
  }
  for (const auto& key : changes.endpoints) {
    if (auto waiting = awaitingService_.extract(key)) touch(std::move(waiting.mapped()));
  }
  if (changes.storage) {
    for (const auto& uid : std::exchange(awaitingStorage_, {})) enqueue(uid);
  }
  if (!due_.empty() || !changes.nodes.empty() || changes.storage || changes.limits) {
    for (const auto& uid : std::exchange(awaitingOtherPods_, {})) enqueue(uid);
  }
}

Names Agenda::takeLockedBy(const std::string& lock) {
  auto waiting = awaitingLock_.extract(lock);
  return waiting ? std::move(waiting.mapped()) : Names{};
}

Names Agenda::takeDue(Instant now) {
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    const std::string uid = alarms_.begin()->second;
    dropAlarm(uid);
    due_.insert(uid);
  }
  for (size_t taken = 0; taken < mostTakenFromQueue && !queue_.empty(); ++taken) {
    due_.insert(queued_.extract(queue_.front()));
    queue_.pop_front();
  }
  return std::exchange(due_, {});
}

void Agenda::schedule(const WorkloadDecision& decision) {
  const std::string& uid = decision.summary.uid;
  if (const auto alarm = decision.timers.alarm()) {
    alarms_.emplace(*alarm, uid);
    alarmOf_[uid] = *alarm;
  }
  const Dependencies& dependencies = decision.dependencies;
  if (dependencies.nextStep) touch(uid);
  if (dependencies.freeWrite) enqueue(uid);
  if (dependencies.otherPods) awaitingOtherPods_.insert(uid);
  if (dependencies.storage) awaitingStorage_.insert(uid);
  if (!dependencies.congestedNode.empty()) awaitingCongestedNode_[dependencies.congestedNode].insert(uid);
  for (const auto& lock : dependencies.locks) awaitingLock_[lock].insert(uid);
  for (const auto& key : dependencies.budgets) awaitingBudget_[key].insert(uid);
  for (const auto& key : dependencies.services) awaitingService_[key].insert(uid);
}

void Agenda::dropAlarm(const std::string& uid) {
  if (const auto alarm = alarmOf_.extract(uid)) alarms_.erase({alarm.mapped(), uid});
}

void Agenda::releaseNodes(const std::function<bool(const std::string&)>& isCongested) {
  for (auto entry = awaitingCongestedNode_.begin(); entry != awaitingCongestedNode_.end();) {
    auto& [node, waiting] = *entry;
    while (!waiting.empty() && queue_.size() < mostTakenFromQueue && !isCongested(node))
      enqueue(waiting.extract(waiting.begin()).value());
    entry = waiting.empty() ? awaitingCongestedNode_.erase(entry) : std::next(entry);
  }
}

std::optional<Instant> Agenda::nextDue(Instant now) const {
  if (!due_.empty() || !queue_.empty()) return now;
  return alarms_.empty() ? std::nullopt : std::optional(alarms_.begin()->first);
}

void Agenda::enqueue(const std::string& uid) {
  if (queued_.insert(uid).second) queue_.push_back(uid);
}

}  // namespace snp
