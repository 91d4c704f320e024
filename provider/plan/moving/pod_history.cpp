#include "plan/moving/pod_history.h"

#include <algorithm>

#include "base/text.h"

namespace snp {
namespace {

// How far a kubelet's clock may be behind ours.
constexpr Duration clockSkew = 1min;
constexpr int mostLapses = 3;

}  // namespace

void PodHistory::observe(const Snapshot& snapshot, Instant now, WallTime wallNow) {
  const bool firstLook = !now_;
  now_ = now;
  for (const auto& [key, pod] : snapshot.pods) {
    Entry& entry = entries_.try_emplace(pod.uid, Entry{!firstLook}).first->second;
    // A restart between two looks is a break too.
    if (entry.readySince && !pod.terminating() && (!pod.ready || pod.restarts > entry.restarts)) {
      entry.readySince.reset();
      ++entry.lapses;
    }
    entry.restarts = pod.restarts;
    if (!pod.ready || entry.readySince) continue;
    const Duration age = firstLook ? wallNow - pod.readySince.value_or(wallNow) - clockSkew : 0s;
    entry.readySince = now - std::max<Duration>(age, 0s);
    if (!entry.restartsWhenWell) entry.restartsWhenWell = pod.restarts;
  }
}

void PodHistory::watchClosely() {
  if (std::exchange(closely_, true)) return;
  for (auto& [uid, entry] : entries_) {
    if (entry.restartsWhenWell) entry.restartsWhenWell = entry.restarts;
    entry.lapses = 0;
  }
}

Duration PodHistory::readyFor(const Pod& pod) const {
  const auto& since = entries_.at(pod.uid).readySince;
  return since && now_ ? *now_ - *since : 0s;
}

bool PodHistory::appearedDuringRun(const Pod& pod) const {
  return entries_.at(pod.uid).appeared;
}

std::optional<std::string> PodHistory::healthProblem(const Pod& pod) const {
  const Entry& entry = entries_.at(pod.uid);
  const int restarts = pod.restarts - entry.restartsWhenWell.value_or(pod.restarts);
  const char* when = closely_ ? " during the soak" : "";
  if (restarts > (closely_ ? 0 : 1)) {
    return fmt::format("restarted {} on node {}{} ({})", counted(restarts, "time"), pod.node, when,
                       pod.lastExitReason.empty() ? "no reason given" : pod.lastExitReason);
  }
  if (closely_ && entry.lapses >= mostLapses) {
    return fmt::format("turned unready {} on node {}{}", counted(entry.lapses, "time"), pod.node, when);
  }
  return std::nullopt;
}

bool crashedRecently(const Pod& pod, WallTime now) {
  // A crash loop backs off for five minutes at most.
  return pod.restarts >= 2 && pod.lastExitAt && now - *pod.lastExitAt < 10min;
}

bool isFailing(const Pod& pod) {
  const std::string reason = pod.problem.substr(0, pod.problem.find(':'));
  return !pod.ready && (pod.restarts > 0 || reason == "Unschedulable" || reason.ends_with("BackOff") ||
                        reason.find("Err") != std::string::npos);
}

}  // namespace snp
