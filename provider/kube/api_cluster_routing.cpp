#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "addons/add_on.h"
#include "kube/api_cluster.h"

namespace snp {
namespace {

std::string keyOfService(JsonView owner, JsonView name) {
  return owner["metadata"]["namespace"].text() + "/" + name.text();
}

void readIngress(JsonView ingress, Routing& routing) {
  const bool hasPodTargets =
      ingress["metadata"]["annotations"]["alb.ingress.kubernetes.io/target-type"].text() == "ip";
  std::vector<JsonView> backends{ingress["spec"]["defaultBackend"]};
  for (const auto rule : ingress["spec"]["rules"].items()) {
    for (const auto path : rule["http"]["paths"].items()) backends.push_back(path["backend"]);
  }
  for (const auto backend : backends) {
    const auto name = backend["service"]["name"];
    if (!name.present()) continue;
    routing.ingressBackends.insert(keyOfService(ingress, name));
    if (hasPodTargets) routing.podTargetServices.insert(keyOfService(ingress, name));
  }
}

// AWS's controller makes one for each target group of an Ingress, a Gateway or a Service.
void readTargetGroupBinding(JsonView binding, Routing& routing) {
  if (binding["spec"]["targetType"].text() == "ip")
    routing.podTargetServices.insert(keyOfService(binding, binding["spec"]["serviceRef"]["name"]));
}

void readPolicy(JsonView policy, Routing& routing) {
  for (const char* part : {"spec", "specs"}) {
    if (policy[part].present()) routing.otherPolicies += policy[part].dump();
  }
}

struct Source {
  const char* group;
  const char* resource;
  void (*read)(JsonView, Routing&);
};

constexpr std::array sources{
    Source{"networking.k8s.io", "ingresses", readIngress},
    Source{"elbv2.k8s.aws", "targetgroupbindings", readTargetGroupBinding},
    Source{"eks.amazonaws.com", "targetgroupbindings", readTargetGroupBinding},
    Source{"cilium.io", "ciliumnetworkpolicies", readPolicy},
    Source{"cilium.io", "ciliumclusterwidenetworkpolicies", readPolicy},
    Source{"crd.projectcalico.org", "networkpolicies", readPolicy},
    Source{"crd.projectcalico.org", "globalnetworkpolicies", readPolicy},
    Source{"crd.antrea.io", "networkpolicies", readPolicy},
    Source{"crd.antrea.io", "clusternetworkpolicies", readPolicy},
    Source{"policy.networking.k8s.io", "adminnetworkpolicies", readPolicy},
    Source{"policy.networking.k8s.io", "baselineadminnetworkpolicies", readPolicy},
    Source{"policy.networking.k8s.io", "clusternetworkpolicies", readPolicy},
    Source{"networking.k8s.aws", "clusternetworkpolicies", readPolicy},
    Source{"networking.k8s.aws", "applicationnetworkpolicies", readPolicy},
    Source{"security.istio.io", "authorizationpolicies", readPolicy},
    Source{"security.istio.io", "peerauthentications", readPolicy},
    Source{"security.istio.io", "requestauthentications", readPolicy},
    Source{"policy.linkerd.io", "servers", readPolicy},
};

// A group's versions need not all have the same resources, so each is tried in turn.
Result<> readSource(KubeApi& api, const Source& source, JsonView group, Routing& routing) {
  for (const auto version : group["versions"].items()) {
    const auto listed = api.list({.path = apiPath(version["groupVersion"].text(), source.resource),
                                  .onItem = [&](JsonView item) { source.read(item, routing); },
                                  .onStart = [] {},
                                  .slim = true});
    if (listed) return {};
    if (listed.error().forbidden)
      return fail(ErrorKind::denied, "the kubeconfig's user may not list {}.{}", source.resource,
                  source.group);
    if (!listed.error().notServed) return fail(Error(listed.error()));
  }
  return {};
}

}  // namespace

Result<Routing> ApiCluster::routing() {
  SNP_LET(discovery, api_->get("/apis"));
  const auto groupOf = [groups = JsonView(discovery)["groups"]](const Source& source) {
    return groups.itemWith("name", source.group);
  };
  Routing routing;
  for (const Source& source : sources) SNP_TRY(readSource(*api_, source, groupOf(source), routing));
  addons::route(snapshot(), routing);
  return routing;
}

}  // namespace snp
