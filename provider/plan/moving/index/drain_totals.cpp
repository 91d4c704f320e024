#include "plan/moving/index/drain_totals.h"

#include <algorithm>

namespace snp {

void DrainTotals::add(WorkloadDecision decision, Instant now) {
  const std::string uid = decision.summary.uid;
  Share share{decision.pods, decision.priorityWaiting};
  std::map<WaitRank, Wait> ranked;
  for (Wait& wait : decision.waits) {
    using enum WaitRank::Urgency;
    const auto onceExpired = wait.onExpiry == ErrorKind::unhealthy ? unhealthy : expired;
    const WaitRank rank{wait.expired() ? onceExpired : running, now - wait.elapsed, uid, ranked.size()};
    ranked.emplace(rank, std::move(wait));
  }
  for (auto& [rank, wait] : ranked) {
    WaitsOfCause& all = waits_[wait.cause];
    ++all.count;
    const auto own =
        std::ranges::find(share.waits, wait.cause, [](auto entry) { return entry->second.cause; });
    if (own != share.waits.end()) {
      ++(*own)->second.count;
    } else {
      share.waits.push_back(all.waits.emplace(rank, std::move(wait)).first);
    }
  }
  pods_.add(share.pods, 1);
  if (share.pods.total() > 0) nextToLeave_[uid] = std::move(decision.nextToLeave);
  if (decision.moving) moving_[uid] = true;
  if (share.priorityWaiting) prioritiesWaiting_.insert(*share.priorityWaiting);
  share.locks.reserve(decision.locks.size());
  for (const auto& lock : decision.locks) {
    auto& counted = *locks_.try_emplace(lock, 0).first;
    ++counted.second;
    share.locks.push_back(&counted);
  }
  shares_[uid] = std::move(share);
  workloads_[uid] = std::move(decision.summary);
}

Names DrainTotals::remove(const std::string& uid) {
  const auto entry = shares_.extract(uid);
  if (entry.empty()) return {};
  const Share& share = entry.mapped();
  for (const auto& wait : share.waits) {
    WaitsOfCause& all = waits_[wait->second.cause];
    all.count -= wait->second.count;
    all.waits.erase(wait);
  }
  pods_.add(share.pods, -1);
  nextToLeave_.erase(uid);
  moving_.erase(uid);
  if (share.priorityWaiting) prioritiesWaiting_.erase(prioritiesWaiting_.find(*share.priorityWaiting));
  workloads_.erase(uid);
  Names freed;
  for (auto* counted : share.locks) {
    auto& [lock, holders] = *counted;
    if (--holders == 0) freed.insert(lock);
  }
  return freed;
}

bool DrainTotals::has(const std::string& lock) const {
  const int* holders = lookUp(locks_, lock);
  return holders != nullptr && *holders > 0;
}

bool DrainTotals::anyMoving(const Names& except) const {
  return std::ranges::any_of(moving_, [&](const auto& entry) { return !except.contains(entry.first); });
}

std::optional<int> DrainTotals::highestPriorityWaiting() const {
  return prioritiesWaiting_.empty() ? std::nullopt : std::optional(*prioritiesWaiting_.rbegin());
}

void DrainTotals::describe(Step& step, Instant now) const {
  step.pods = pods_;
  if (!nextToLeave_.empty()) step.nextToLeave = nextToLeave_.begin()->second;
  std::map<WaitRank, const WaitsOfCause*> causes;
  for (const auto& [cause, all] : waits_) {
    if (!all.waits.empty()) causes[all.waits.begin()->first] = &all;
  }
  for (const auto& [rank, all] : causes) {
    Wait& wait = step.waits.emplace_back(all->waits.begin()->second);
    wait.elapsed = now - rank.since;
    wait.count = all->count;
  }
}

}  // namespace snp
