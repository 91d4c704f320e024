#include "kube/security_constraints.h"

#include <nlohmann/json.hpp>

namespace snp::openshift {
namespace {

constexpr const char* requiredKey = "openshift.io/required-scc";

}  // namespace

bool isConstrained(JsonView runningPod) {
  return runningPod["metadata"]["annotations"].contains("openshift.io/scc");
}

std::string reviewOf(JsonView pod) {
  Json review{{"apiVersion", std::string(reviewGroup) + "/v1"}, {"kind", "PodSecurityPolicyReview"}};
  review["spec"]["template"]["spec"] = pod["spec"].json();
  return jsonText(review);
}

std::vector<std::string> constraintsFor(JsonView pod, JsonView answer) {
  const std::string& required = pod["metadata"]["annotations"][requiredKey].text();
  std::vector<std::string> names;
  for (const auto entry : answer["status"]["allowedServiceAccounts"].items()) {
    const std::string& name = entry["allowedBy"]["name"].text();
    if (!name.empty() && (required.empty() || name == required)) names.push_back(name);
  }
  return names;
}

Json requiring(const std::string& constraint, Json pod) {
  pod["metadata"]["annotations"][requiredKey] = constraint;
  return pod;
}

}  // namespace snp::openshift
