#include "plan/moving/index/drain_totals.h"

#include <algorithm>

namespace snp {

void DrainTotals::add(WorkloadDecision decision, Instant now) {
  const std::string uid = decision.summary.uid;
  Share share{decision.remaining, decision.priorityWaiting, std::move(decision.locks)};
  for (size_t position = 0; position < decision.waits.size(); ++position) {
    using enum WaitRank::Urgency;
    const Wait& wait = decision.waits[position];
    const auto onceExpired = wait.onExpiry == ErrorKind::unhealthy ? unhealthy : expired;
    const WaitRank rank{wait.expired() ? onceExpired : running, now - wait.elapsed, uid, position};
    if (!share.wait || rank < *share.wait) share.wait = rank;
    if (!wait.wayOn.empty() && (!share.waitWithWayOn || rank < *share.waitWithWayOn))
      share.waitWithWayOn = rank;
  }
  if (share.wait) waits_[*share.wait] = decision.waits[share.wait->position];
  if (share.waitWithWayOn)
    waitsWithWayOn_[*share.waitWithWayOn] = decision.waits[share.waitWithWayOn->position];

  remaining_ += share.remaining;
  if (share.remaining > 0) nextToLeave_[uid] = std::move(decision.nextToLeave);
  if (decision.moving) moving_.insert(uid);
  if (share.priorityWaiting) prioritiesWaiting_.insert(*share.priorityWaiting);
  for (const auto& lock : share.locks) ++locks_[lock];
  shares_[uid] = std::move(share);
  workloads_[uid] = std::move(decision.summary);
}

Names DrainTotals::remove(const std::string& uid) {
  const auto entry = shares_.extract(uid);
  if (entry.empty()) return {};
  const Share& share = entry.mapped();
  if (share.wait) waits_.erase(*share.wait);
  if (share.waitWithWayOn) waitsWithWayOn_.erase(*share.waitWithWayOn);
  remaining_ -= share.remaining;
  nextToLeave_.erase(uid);
  moving_.erase(uid);
  if (share.priorityWaiting) prioritiesWaiting_.erase(prioritiesWaiting_.find(*share.priorityWaiting));
  workloads_.erase(uid);
  Names freed;
  for (const auto& lock : share.locks) {
    if (--locks_[lock] > 0) continue;
    locks_.erase(lock);
    freed.insert(lock);
  }
  return freed;
}

bool DrainTotals::anyMoving(const Names& except) const {
  return std::ranges::any_of(moving_, [&](const std::string& uid) { return !except.contains(uid); });
}

std::optional<int> DrainTotals::highestPriorityWaiting() const {
  return prioritiesWaiting_.empty() ? std::nullopt : std::optional(*prioritiesWaiting_.rbegin());
}

void DrainTotals::describe(Step& step, Instant now) const {
  step.remaining = remaining_;
  if (!nextToLeave_.empty()) step.nextToLeave = nextToLeave_.begin()->second;
  const auto showFirstOf = [&](const std::map<WaitRank, Wait>& waits) {
    if (waits.empty()) return;
    const auto& [rank, wait] = *waits.begin();
    step.waits.emplace_back(wait).elapsed = now - rank.since;
  };
  showFirstOf(waits_);
  if (!step.waits.empty() && step.waits.front().wayOn.empty()) showFirstOf(waitsWithWayOn_);
}

}  // namespace snp
