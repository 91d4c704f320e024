#include "plan/overrides.h"

#include "base/text.h"
#include "model/keys.h"

namespace snp {
namespace {

// As kubectl reads a kind: "StatefulSet", "statefulsets", "sts" or "statefulset.apps".
bool namesKind(const std::string& given, std::string_view kind) {
  static const Labels shortNames{
      {"deploy", "deployment"}, {"sts", "statefulset"},           {"ds", "daemonset"},
      {"rs", "replicaset"},     {"rc", "replicationcontroller"},  {"po", "pod"},
      {"cj", "cronjob"},        {"pvc", "persistentvolumeclaim"}, {"ro", "rollout"},
      {"clone", "cloneset"}};
  const std::string name = lowerCase(given.substr(0, given.find('.')));
  const std::string singular = lowerCase(kind);
  return name == singular || name == singular + "s" || name == singular + "es" ||
         (!singular.empty() && valueOf(shortNames, name) == singular);
}

}  // namespace

bool matches(const Override& entry, const OverrideTarget& target) {
  if (!entry.ns.empty() && entry.ns != target.ns) return false;
  if (entry.selector && !entry.selector->matches(target.labels)) return false;
  const auto parts = split(entry.workload, '/');
  if (parts.empty()) return true;
  return parts.back() == target.name && (parts.size() == 1 || namesKind(parts[0], target.kind));
}

Override overrideFor(const RolloutSettings& settings, const OverrideTarget& target) {
  Override sum;
  for (const Override& entry : settings.overrides) {
    if (!matches(entry, target)) continue;
    if (!sum.move) sum.move = entry.move;
    if (!sum.evictAfter) sum.evictAfter = entry.evictAfter;
    sum.allowGap |= entry.allowGap;
    sum.allowDataLoss |= entry.allowDataLoss;
    sum.ignoreHealth |= entry.ignoreHealth;
  }
  return sum;
}

Override overrideFor(const RolloutSettings& settings, const Workload& workload, const Pod& pod) {
  Override sum = overrideFor(settings, {pod.ns, workload.kind, workload.name, pod.labels});
  if (!sum.move) sum.move = parseMove(valueOf(pod.annotations, keys::move));
  return sum;
}

std::string overrideHint(std::string_view ns, std::string_view workload, std::string_view setting) {
  return fmt::format("add {{namespace: {}, workload: {}, {}}} to rollout.overrides", ns, workload, setting);
}

std::string overrideHint(const Workload& workload, std::string_view setting) {
  return overrideHint(workload.ns, workload.name, setting);
}

}  // namespace snp
