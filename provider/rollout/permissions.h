#pragma once

#include <string>
#include <vector>

#include "kube/cluster.h"
#include "model/finding.h"
#include "plan/preflight/preflight.h"

// What a rollout asks of the kubeconfig's user. examples/rbac/rollout.yaml grants it.
namespace snp {

std::vector<Permission> permissionsOfEveryRollout();
// Those that only some pods call for.
std::vector<Permission> permissionsForPods(const Preflight& preflight);

// Whether it lacks every right to change a node or a pod.
bool mayOnlyRead(const std::vector<Permission>& lacking);

// `cause` is "it may not patch nodes".
Finding permissionsFinding(std::string cause, Occasion occasion);
Findings checkPermissions(const std::vector<Permission>& lacking, Occasion occasion);

}  // namespace snp
