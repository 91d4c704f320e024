#include <algorithm>

#include "kube/decode.h"
#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

// With the tolerations and the affinity that the controller adds to each pod.
PodSpec daemonSpec(JsonView spec, const Labels& labels) {
  auto decoded = decode::podSpec(spec, labels);
  const auto tolerate = [&](const std::string& condition, const char* effect) {
    Toleration added{"node.kubernetes.io/" + condition, true, "", effect};
    if (std::ranges::count(decoded.tolerations, added) == 0) decoded.tolerations.push_back(std::move(added));
  };
  for (const char* condition : {"not-ready", "unreachable"}) tolerate(condition, "NoExecute");
  for (const char* condition : {"disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"}) {
    tolerate(condition, "NoSchedule");
  }
  if (spec["hostNetwork"].flag()) tolerate("network-unavailable", "NoSchedule");
  // The controller then runs its pod on that node alone.
  if (const auto& name = spec["nodeName"].text(); !name.empty()) {
    if (decoded.nodeAffinity.empty()) decoded.nodeAffinity.emplace_back();
    for (auto& term : decoded.nodeAffinity) {
      term.fields.requirements.push_back({"metadata.name", Requirement::Operator::in, {name}});
    }
  }
  return decoded;
}

void readDaemonSet(JsonView object, SpecPool& specs, Controller& daemonSet) {
  const auto spec = object["spec"];
  const auto status = object["status"];
  readClaims(spec, daemonSet);
  daemonSet.replicas = status["desiredNumberScheduled"].count();
  daemonSet.updating = spec["updateStrategy"]["type"].text() != "OnDelete" &&
                       status["currentNumberScheduled"].count() > status["updatedNumberScheduled"].count();
  daemonSet.podLabels = spec["template"]["metadata"]["labels"].textMap();
  daemonSet.podSpec = specs.share(daemonSpec(spec["template"]["spec"], daemonSet.podLabels));
}

}  // namespace

WorkloadKind daemonSetKind() {
  return {"apps/v1", "DaemonSet", "daemonsets", {.builtIn = true, .perNode = true}, readDaemonSet};
}

}  // namespace snp
