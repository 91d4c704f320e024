#include "rollout/steps/withdraw_surplus.h"

#include <map>

#include "plan/moving/surplus.h"
#include "plan/traffic/traffic.h"

namespace snp {
namespace {

// A kubelet can put a pod back once, and then its delay starts anew.
constexpr Duration patience = 2 * longestWithdrawalByReadiness + 3s;

}  // namespace

Result<> withdrawSurplus(Run& run) {
  Cluster& cluster = run.cluster();
  const Instant giveUpAt = run.clock().now() + patience;
  std::map<std::string, Instant> withdrawnAt;  // by the pod's key
  while (cluster.current() && run.clock().now() < giveUpAt) {
    std::vector<ReadinessPatch> patches;
    Names surplus;
    bool trafficHasLeft = true;
    for (const auto& [pod, delay] : surplusToWithdraw(run.snapshot(), run.settings(), run.lineage())) {
      surplus.insert(pod->key());
      if (!pod->withdrawn) patches.push_back({PodName::of(*pod), pod->resourceVersion, false});
      const Instant since = withdrawnAt.try_emplace(pod->key(), run.clock().now()).first->second;
      trafficHasLeft &= run.clock().now() >= since + delay;
    }
    for (const auto& [key, since] : withdrawnAt) {
      const Pod* pod = lookUp(run.snapshot().pods, key);
      const bool isNeededAgain =
          pod != nullptr && pod->withdrawn && !pod->terminating() && !surplus.contains(key);
      if (isNeededAgain) patches.push_back({PodName::of(*pod), pod->resourceVersion, true});
    }
    if (patches.empty() && trafficHasLeft) return {};

    SNP_TRY(run.writeEach(patches.size(), [&](size_t index) -> Result<> {
      auto patched = cluster.patchReadiness(patches[index]);
      const bool podHasChanged =
          failedWith(patched, ErrorKind::conflict) || failedWith(patched, ErrorKind::notFound);
      return podHasChanged ? Result<>() : patched;
    }));
    for (const auto& patch : patches) withdrawnAt[patch.pod.key()] = run.clock().now();
    run.restAfterWholeCluster();
    SNP_TRY(cluster.awaitChange(100ms));
  }
  return {};
}

}  // namespace snp
