#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "model/changes.h"
#include "plan/moving/workload_decision.h"

namespace snp {

// Which workloads a step has to decide on again. Deciding on one needlessly does no harm. All go by uid.
class Agenda {
 public:
  // These are due at the next step.
  void touch(const std::string& uid) { due_.insert(uid); }
  void touch(Names uids) { due_.merge(uids); }
  // Wakes those that depend on what has changed.
  void notice(const Changes& changes);
  // Those that have waited for this lock to end. See WorkloadDecision::locks.
  Names takeLockedBy(const std::string& lock);
  // Those that were touched or whose alarm has come, and as many from the queue as a step can serve.
  Names takeDue(Instant now);

  // Notes when the workload is due again.
  void schedule(const WorkloadDecision& decision);
  void dropAlarm(const std::string& uid);
  // Queues some of those that wait for a node which can start pods again.
  void releaseNodes(const std::function<bool(const std::string&)>& isCongested);
  // When a step is needed even if nothing changes.
  std::optional<Instant> nextDue(Instant now) const;

 private:
  void enqueue(const std::string& uid);

  Names due_;
  std::set<std::pair<Instant, std::string>> alarms_;  // the earliest first
  HashTable<Instant> alarmOf_;
  // They wait for their turn. Many can, so a step takes only a few.
  std::deque<std::string> queue_;
  Names queued_;
  HashTable<Names> awaitingBudget_;
  HashTable<Names> awaitingService_;
  Table<Names> awaitingCongestedNode_;
  Table<Names> awaitingLock_;
  Names awaitingOtherPods_;
  Names awaitingStorage_;
};

}  // namespace snp
