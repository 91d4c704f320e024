#include "plan/overrides.h"

#include "addons/add_on.h"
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

Consent consentOf(const RolloutSettings& settings, const Override& asked) {
  return {.dataLoss = asked.allowDataLoss,
          .downtime = asked.allowGap || !settings.requireZeroDowntime,
          .noReturn = asked.allowGap && asked.move.has_value()};
}

Consent consentFor(const RolloutSettings& settings, const Controller& controller) {
  return consentOf(settings, overrideFor(settings, {controller.ns, controller.kind, controller.name,
                                                    controller.podLabels}));
}

Finding findingOn(const Workload& workload, const Consent& consent, FindingCode code, std::string cause,
                  std::string wayOn) {
  if (std::string advice = addons::adviceOn(workload.podLabels(), code); !advice.empty())
    wayOn = std::move(advice);
  Finding finding{code, workload.key(), std::move(cause), std::move(wayOn), "", consent};
  switch (code.consequence) {
    case Consequence::dataLoss:
      return offering(std::move(finding), workload, {.allowDataLoss = true});
    case Consequence::downtime:
      return offering(std::move(finding), workload, {.allowGap = true});
    // A pod that would not come back had best run to the last, where a rollback still finds it.
    case Consequence::noReturn:
      return offering(std::move(finding), workload, {.move = Move::leave, .allowGap = true});
    case Consequence::unchecked:
      return offering(std::move(finding), workload, {.move = Move::evict, .allowGap = true});
    default:
      return finding;
  }
}

Finding offering(Finding finding, const Workload& workload, Override settings) {
  settings.ns = workload.ns;
  settings.workload = workload.kind.empty() ? workload.name : workload.kind + "/" + workload.name;
  finding.offer = std::move(settings);
  if (finding.input.empty()) finding.input = "rollout.overrides";
  return finding;
}

}  // namespace snp
