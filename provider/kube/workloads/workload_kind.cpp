#include "kube/workloads/workload_kind.h"

#include "kube/decode.h"

namespace snp {
namespace {

std::string_view groupOf(std::string_view apiVersion) {
  return apiVersion.substr(0, apiVersion.find('/'));
}

}  // namespace

const std::vector<WorkloadKind>& workloadKinds() {
  static const std::vector<WorkloadKind> kinds{
      replicaSetKind(),  deploymentKind(), statefulSetKind(),
      daemonSetKind(),   cronJobKind(),    replicationControllerKind(),
      argoRolloutKind(), cloneSetKind(),
  };
  return kinds;
}

bool WorkloadKind::isKindOf(const OwnerReference& owner) const {
  return owner.kind == kind && groupOf(owner.apiVersion) == groupOf(apiVersion);
}

const WorkloadKind* workloadKindOf(const OwnerReference& owner) {
  for (const WorkloadKind& known : workloadKinds()) {
    if (known.isKindOf(owner)) return &known;
  }
  return nullptr;
}

Traits traitsOf(const OwnerReference& owner) {
  if (const WorkloadKind* known = workloadKindOf(owner)) return known->traits;
  // Other projects name their kinds after those of Kubernetes that they behave like.
  return {.perNode = owner.kind.ends_with("DaemonSet"),
          .keepsPodNames = owner.kind == "StatefulSet",
          .endsByItself = owner.kind == "Job"};
}

Controller WorkloadKind::decode(JsonView object, SpecPool& specs) const {
  const auto metadata = object["metadata"];
  const auto spec = object["spec"];
  Controller controller{.kind = kind,
                        .ns = metadata["namespace"].text(),
                        .name = metadata["name"].text(),
                        .uid = metadata["uid"].text(),
                        .owner = decode::controllerOf(metadata),
                        .apiVersion = apiVersion,
                        .traits = traits,
                        .deleting = metadata["deletionTimestamp"].present(),
                        .generation = metadata["generation"].integer(),
                        .observedGeneration = object["status"]["observedGeneration"].integer(),
                        .replicas = spec["replicas"].count(1),
                        .selector = decode::selector(spec["selector"]).value_or(Selector()),
                        .minReady = std::chrono::seconds(spec["minReadySeconds"].count())};
  const auto failure = object["status"]["conditions"].itemWith("type", "ReplicaFailure");
  if (failure["status"].text() == "True") controller.problem = decode::explanation(failure);
  read(object, specs, controller);
  return controller;
}

Amount amountOr(JsonView value, Amount fallback) {
  return Amount::parse(value.scalar()).value_or(fallback);
}

void readTemplate(JsonView spec, SpecPool& specs, Controller& controller) {
  for (const auto volume : spec["template"]["spec"]["volumes"].items()) {
    const auto name = volume["persistentVolumeClaim"]["claimName"];
    if (name.present()) controller.claims.push_back(name.text());
  }
  controller.podLabels = spec["template"]["metadata"]["labels"].textMap();
  const auto podSpec = spec["template"]["spec"];
  if (!podSpec.present()) return;
  if (const auto containers = podSpec["containers"].items(); !containers.empty())
    controller.image = containers.front()["image"].text();
  PodSpec decoded = decode::podSpec(podSpec, controller.podLabels);
  // A nodeName allows that node alone.
  if (const auto& name = podSpec["nodeName"].text(); !name.empty()) {
    if (decoded.nodeAffinity.empty()) decoded.nodeAffinity.emplace_back();
    for (auto& term : decoded.nodeAffinity)
      term.fields.requirements.push_back({"metadata.name", Requirement::Operator::in, {name}});
  }
  controller.podSpec = specs.share(std::move(decoded));
}

}  // namespace snp
