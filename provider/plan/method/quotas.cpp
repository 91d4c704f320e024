#include "plan/method/quotas.h"

#include <algorithm>

#include "plan/overrides.h"

namespace snp {
namespace {

int64_t usageUnder(std::string_view quotaName, const PodSpec& spec) {
  if (quotaName == "pods" || quotaName == "count/pods") return 1;
  const Resources* amounts = &spec.requests;
  if (quotaName.starts_with("limits.")) amounts = &spec.limits;
  if (quotaName.starts_with("limits.") || quotaName.starts_with("requests.")) {
    quotaName.remove_prefix(quotaName.find('.') + 1);
  }
  const auto found = amounts->find(quotaName);
  return found == amounts->end() ? 0 : found->second;
}

}  // namespace

bool lacksRoom(const Quota& quota, const Pod& pod, int extra) {
  return std::ranges::any_of(quota.hard, [&](const auto& limit) {
    const int64_t each = usageUnder(limit.first, *pod.spec);
    const int64_t* used = lookUp(quota.used, limit.first);
    return each > 0 && (used != nullptr ? *used : 0) + each * extra > limit.second;
  });
}

const Quota* exhaustedQuota(const Snapshot& snapshot, const Pod& pod, int extra) {
  for (const auto& [key, quota] : inNamespace(snapshot.quotas, pod.ns)) {
    if (!quota.scoped && lacksRoom(quota, pod, extra)) return &quota;
  }
  return nullptr;
}

Finding overQuotaFinding(const Workload& workload, const Consent& consent, const Quota& quota) {
  return findingOn(
      workload, consent, codes::overQuota,
      fmt::format("its namespace uses more than quota {} allows, so a pod that stops would not be replaced",
                  quota.name),
      "Raise the quota, or run fewer pods in the namespace.");
}

}  // namespace snp
