#include <algorithm>

#include "kube/decode.h"

namespace snp::decode {
namespace {

Amount amountOr(JsonView value, Amount fallback) {
  return Amount::parse(value.scalar()).value_or(fallback);
}

void readDeployment(JsonView spec, JsonView status, Controller& decoded) {
  decoded.updating = status["replicas"].count() > status["updatedReplicas"].count();
  const auto progress = status["conditions"].itemWith("type", "Progressing");
  decoded.stalled = spec["paused"].flag() || progress["reason"].text() == "ProgressDeadlineExceeded";
  decoded.recreate = spec["strategy"]["type"].text() == "Recreate";
  const auto rolling = spec["strategy"]["rollingUpdate"];
  decoded.maxSurge = amountOr(rolling["maxSurge"], decoded.maxSurge);
  decoded.maxUnavailable = amountOr(rolling["maxUnavailable"], decoded.maxUnavailable);
}

void readStatefulSet(JsonView spec, JsonView status, Controller& decoded) {
  const auto strategy = spec["updateStrategy"];
  const bool waitsByDesign =
      strategy["type"].text() == "OnDelete" || strategy["rollingUpdate"]["partition"].count() > 0;
  // updatedReplicas also leaves out a pod that is merely terminating, so the revisions must differ too.
  decoded.updating = !waitsByDesign && status["currentRevision"].text() != status["updateRevision"].text() &&
                     status["replicas"].count() > status["updatedReplicas"].count();
  decoded.ordered = spec["podManagementPolicy"].text() != "Parallel";
  decoded.maxSurge = {0};
  decoded.maxUnavailable = amountOr(strategy["rollingUpdate"]["maxUnavailable"], {1});
}

void readClaims(JsonView spec, Controller& decoded) {
  for (const auto volume : spec["template"]["spec"]["volumes"].items()) {
    const auto name = volume["persistentVolumeClaim"]["claimName"];
    if (name.present()) decoded.claims.push_back(name.text());
  }
  for (const auto claim : spec["volumeClaimTemplates"].items()) {
    decoded.claimTemplates.push_back(claim["metadata"]["name"].text());
  }
  if (!decoded.claims.empty() || !decoded.claimTemplates.empty()) {
    decoded.podLabels = spec["template"]["metadata"]["labels"].textMap();
  }
}

PodSpec daemonSpec(JsonView spec, const Labels& labels) {
  auto decoded = podSpec(spec, labels);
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

void readDaemonSet(JsonView spec, JsonView status, SpecPool& specs, Controller& decoded) {
  const auto strategy = spec["updateStrategy"];
  decoded.replicas = status["desiredNumberScheduled"].count();
  decoded.updating = strategy["type"].text() != "OnDelete" &&
                     status["currentNumberScheduled"].count() > status["updatedNumberScheduled"].count();
  decoded.maxSurge = amountOr(strategy["rollingUpdate"]["maxSurge"], {0});
  decoded.maxUnavailable = amountOr(strategy["rollingUpdate"]["maxUnavailable"], {1});
  decoded.podLabels = spec["template"]["metadata"]["labels"].textMap();
  decoded.podSpec = specs.share(daemonSpec(spec["template"]["spec"], decoded.podLabels));
}

}  // namespace

Controller controller(const std::string& kind, JsonView object, SpecPool& specs) {
  const auto metadata = object["metadata"];
  const auto spec = object["spec"];
  const auto status = object["status"];
  Controller decoded;
  decoded.kind = kind;
  decoded.ns = metadata["namespace"].text();
  decoded.name = metadata["name"].text();
  decoded.uid = metadata["uid"].text();
  decoded.owner = controllerOf(metadata);
  decoded.deleting = metadata["deletionTimestamp"].present();
  decoded.generation = metadata["generation"].integer();
  decoded.observedGeneration = status["observedGeneration"].integer();
  decoded.replicas = spec["replicas"].count(1);
  decoded.selector = selector(spec["selector"]).value_or(Selector());
  decoded.minReady = std::chrono::seconds(spec["minReadySeconds"].count());
  if (const auto failure = status["conditions"].itemWith("type", "ReplicaFailure");
      failure["status"].text() == "True") {
    decoded.problem = explanation(failure);
  }
  if (!decoded.owner || kind != "ReplicaSet") readClaims(spec, decoded);
  if (kind == "Deployment") readDeployment(spec, status, decoded);
  if (kind == "StatefulSet") readStatefulSet(spec, status, decoded);
  if (kind == "DaemonSet") readDaemonSet(spec, status, specs, decoded);
  return decoded;
}

}  // namespace snp::decode
