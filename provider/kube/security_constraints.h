#pragma once

#include <string>
#include <vector>

#include "net/json.h"

// OpenShift admits a pod under the first security context constraint that its creator or its service account
// may use. A controller may use none of its own and an administrator all, so a dry run has to name one.
namespace snp::openshift {

inline constexpr const char* reviewGroup = "security.openshift.io";
inline constexpr const char* reviewResource = "podsecuritypolicyreviews";

// Some namespaces are exempt, so only a running pod tells.
bool isConstrained(JsonView runningPod);
// The question which constraints would admit the pod for its service account alone.
std::string reviewOf(JsonView pod);
// Those of the answer that the pod accepts, in the order that they are tried.
std::vector<std::string> constraintsFor(JsonView pod, JsonView answer);
Json requiring(const std::string& constraint, Json pod);

}  // namespace snp::openshift
