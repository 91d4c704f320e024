#include <algorithm>

#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

// The controller adds these to each pod.
PodSpec withTolerations(PodSpec decoded, JsonView spec) {
  const auto tolerate = [&](const std::string& condition, const char* effect) {
    Toleration added{"node.kubernetes.io/" + condition, true, "", effect};
    if (std::ranges::count(decoded.tolerations, added) == 0) decoded.tolerations.push_back(std::move(added));
  };
  for (const char* condition : {"not-ready", "unreachable"}) tolerate(condition, "NoExecute");
  for (const char* condition : {"disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"}) {
    tolerate(condition, "NoSchedule");
  }
  if (spec["hostNetwork"].flag()) tolerate("network-unavailable", "NoSchedule");
  return decoded;
}

void readDaemonSet(JsonView object, SpecPool& specs, Controller& daemonSet) {
  const auto spec = object["spec"];
  const auto status = object["status"];
  readTemplate(spec, specs, daemonSet);
  daemonSet.replicas = status["desiredNumberScheduled"].count();
  daemonSet.updating = spec["updateStrategy"]["type"].text() != "OnDelete" &&
                       status["currentNumberScheduled"].count() > status["updatedNumberScheduled"].count();
  const PodSpec declared = daemonSet.podSpec ? *daemonSet.podSpec : PodSpec{};
  daemonSet.podSpec = specs.share(withTolerations(declared, spec["template"]["spec"]));
}

}  // namespace

WorkloadKind daemonSetKind() {
  return {"apps/v1", "DaemonSet", "daemonsets", {.builtIn = true, .perNode = true}, readDaemonSet};
}

}  // namespace snp
