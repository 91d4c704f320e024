#include "rollout/permissions.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "kube/kinds.h"

namespace snp {

std::vector<Permission> permissionsOfEveryRollout() {
  std::vector<Permission> wanted{{"get", "", "nodes"},
                                 {"patch", "", "nodes"},
                                 {"get", "", "pods"},
                                 {"patch", "", "pods"},
                                 {"patch", "", "pods/status"},
                                 {"create", "", "pods/eviction"},
                                 {"get", "*", "*/scale"},
                                 {"list", "networking.k8s.io", "ingresses"},
                                 {"list", "coordination.k8s.io", "leases", nodeLeaseNamespace}};
  for (const char* verb : {"get", "create", "update"}) {
    wanted.push_back({verb, "coordination.k8s.io", "leases", ownNamespace});
    wanted.push_back({verb, "", "configmaps", ownNamespace});
  }
  for (const Kind& kind : allKinds()) {
    // Whether the cluster has such a kind shows only when it is listed.
    if (kind.isNeeded) continue;
    const size_t slash = kind.apiVersion.find('/');
    const std::string group = slash == std::string::npos ? "" : kind.apiVersion.substr(0, slash);
    for (const char* verb : {"list", "watch"})
      wanted.push_back({verb, group, kind.resource, kind.ownOnly ? ownNamespace : ""});
  }
  return wanted;
}

std::vector<Permission> permissionsForPods(const Preflight& preflight) {
  std::vector<Permission> wanted;
  for (const std::string& ns : preflight.forceDeletesIn) wanted.push_back({"delete", "", "pods", ns});
  if (preflight.needsPlaceholders) {
    wanted.push_back({"create", "", "pods", ownNamespace});
    wanted.push_back({"delete", "", "pods", ownNamespace});
  }
  return wanted;
}

bool mayOnlyRead(const std::vector<Permission>& lacking) {
  const auto lacks = [&](std::string_view verb, std::string_view resource) {
    return std::ranges::any_of(
        lacking, [&](const Permission& one) { return one.verb == verb && one.resource == resource; });
  };
  return lacks("patch", "nodes") && lacks("patch", "pods") && lacks("create", "pods/eviction");
}

Finding permissionsFinding(std::string cause, Occasion occasion) {
  return {.code = codes::permissions,
          .subject = "the kubeconfig's user",
          .cause = std::move(cause),
          .wayOn = occasion == Occasion::check
                       ? "This check needs none of that, but a rollout does: see docs/permissions.md."
                       : "Grant it the role in examples/rbac/rollout.yaml: see docs/permissions.md.",
          .input = "kubeconfig",
          .occasion = occasion};
}

Findings checkPermissions(const std::vector<Permission>& lacking, Occasion occasion) {
  if (lacking.empty()) return {};
  std::vector<std::string> texts;
  texts.reserve(lacking.size());
  for (const auto& permission : lacking) {
    texts.push_back(fmt::format("{} {}{}", permission.verb, permission.resource,
                                permission.ns.empty() ? "" : " in " + permission.ns));
  }
  // A user who may only read lacks most of them.
  Finding finding = permissionsFinding(
      "it may not " + (occasion == Occasion::check ? listSome(texts, 6) : join(texts, ", ")), occasion);
  if (occasion == Occasion::check && mayOnlyRead(lacking))
    finding.cause += ", so it could not rehearse the cordon, the evictions or the replacement pods";
  return {finding};
}

}  // namespace snp
