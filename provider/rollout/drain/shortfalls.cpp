#include "rollout/drain/shortfalls.h"

#include <algorithm>

namespace snp {

void Shortfalls::noteAction(const Action& action, const HashTable<MovedWorkload>& workloads, WallTime now) {
  const Evict* evict = evictionIn(action);
  if (evict == nullptr || !evict->readyBeforeMove) return;
  const MovedWorkload* workload = lookUp(workloads, evict->workload);
  if (workload != nullptr && log_.addShortfall(workload->key, *evict->readyBeforeMove, now) != nullptr)
    open_.try_emplace(evict->workload, Open{workload->key, *evict->readyBeforeMove, now});
}

void Shortfalls::noteRecoveries(const HashTable<MovedWorkload>& workloads, WallTime now) {
  for (auto& [uid, open] : open_) {
    const Duration more = now - std::exchange(open.countedUntil, now);
    if (const auto logged = log_.shortfalls.find(open.workload); logged != log_.shortfalls.end())
      logged->second.length += more;
  }
  std::erase_if(open_, [&](const auto& entry) {
    const MovedWorkload* workload = lookUp(workloads, entry.first);
    if (workload == nullptr) return true;
    const auto ready = std::ranges::count_if(
        workload->pods, [](const Pod* pod) { return pod->serving() && !pod->withdrawn; });
    return ready >= std::min(entry.second.readyBefore, workload->podsWanted);
  });
}

}  // namespace snp
