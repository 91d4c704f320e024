#pragma once

#include <string>
#include <vector>

#include "kube/spec_pool.h"
#include "model/snapshot.h"
#include "net/json_view.h"

namespace snp {

// A kind of controller that we watch. docs/architecture.md says how to add one.
struct WorkloadKind {
  std::string apiVersion;
  std::string kind;
  std::string resource;
  Traits traits;
  // Adds what is particular to the kind. The fields that Kubernetes' own kinds share have been read.
  void (*read)(JsonView object, SpecPool& specs, Controller& controller) = nullptr;

  // Whether a cluster may lack the kind, which is then read only once it owns something.
  bool custom = false;

  // In any version of its API group.
  bool isKindOf(const OwnerReference& owner) const;
  Controller decode(JsonView object, SpecPool& specs) const;
};

const std::vector<WorkloadKind>& workloadKinds();
// Null for a kind that we do not watch.
const WorkloadKind* workloadKindOf(const OwnerReference& owner);
// For a kind that we do not watch, as far as its name tells.
Traits traitsOf(const OwnerReference& owner);

// For the kinds' `read` functions.
Amount amountOr(JsonView value, Amount fallback);
// `spec` is what holds the pod template.
void readTemplate(JsonView spec, SpecPool& specs, Controller& controller);

// One file each.
WorkloadKind replicaSetKind();
WorkloadKind deploymentKind();
WorkloadKind statefulSetKind();
WorkloadKind daemonSetKind();
WorkloadKind cronJobKind();
WorkloadKind replicationControllerKind();
WorkloadKind argoRolloutKind();
WorkloadKind cloneSetKind();

}  // namespace snp
