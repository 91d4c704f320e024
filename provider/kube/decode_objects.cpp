#include <absl/strings/str_split.h>

#include <algorithm>

#include "kube/decode.h"
#include "model/keys.h"
#include "net/retry.h"

namespace snp::decode {
namespace {

bool holdsAny(JsonView list, std::initializer_list<std::string_view> wanted) {
  return std::ranges::any_of(list.items(),
                             [&](JsonView item) { return std::ranges::count(wanted, item.text()) > 0; });
}

// Volumes from before CSI name their zones in labels, as "a__b".
std::vector<Requirement> labelledTopology(const Labels& labels) {
  std::vector<Requirement> requirements;
  for (const std::string level : {"zone", "region"}) {
    const auto key = "topology.kubernetes.io/" + level;
    auto places = valueOf(labels, key);
    if (places.empty()) places = valueOf(labels, "failure-domain.beta.kubernetes.io/" + level);
    if (!places.empty())
      requirements.push_back({key, Requirement::Operator::in, absl::StrSplit(places, "__")});
  }
  return requirements;
}

bool interceptsCreation(JsonView webhook, std::initializer_list<std::string_view> resourcePatterns) {
  return std::ranges::any_of(webhook["rules"].items(), [&](JsonView rule) {
    return holdsAny(rule["operations"], {"CREATE", "*"}) && holdsAny(rule["apiGroups"], {"", "*"}) &&
           holdsAny(rule["resources"], resourcePatterns) && rule["scope"].text() != "Cluster";
  });
}

bool asksForPodTargets(JsonView service) {
  const auto annotations = service["metadata"]["annotations"];
  const bool onAws =
      annotations["service.beta.kubernetes.io/aws-load-balancer-nlb-target-type"].text() == "ip" ||
      annotations["service.beta.kubernetes.io/aws-load-balancer-type"].text() == "nlb-ip" ||
      annotations["alb.ingress.kubernetes.io/target-type"].text() == "ip";
  // GKE writes this once it has made a network endpoint group.
  const bool onGke = annotations.contains("cloud.google.com/neg-status");
  return onAws || onGke;
}

}  // namespace

Node node(JsonView object) {
  const auto metadata = object["metadata"];
  const auto spec = object["spec"];
  const auto status = object["status"];
  Node decoded;
  decoded.name = metadata["name"].text();
  decoded.uid = metadata["uid"].text();
  decoded.resourceVersion = metadata["resourceVersion"].text();
  decoded.createdAt = metadata["creationTimestamp"].time().value_or(WallTime());
  decoded.labels = metadata["labels"].textMap();
  decoded.annotations = metadata["annotations"].textMap(keys::keptAnnotation);
  for (const auto taint : spec["taints"].items()) {
    decoded.taints.push_back({taint["key"].text(), taint["value"].text(), taint["effect"].text()});
  }
  decoded.unschedulable = spec["unschedulable"].flag();
  const auto ready = status["conditions"].itemWith("type", "Ready");
  decoded.ready = ready["status"].text() == "True";
  decoded.silent = ready["status"].text() == "Unknown";
  if (!decoded.ready)
    decoded.problem = ready.present() ? explanation(ready) : "its kubelet has not reported yet";
  decoded.providerId = spec["providerID"].text();
  decoded.systemUuid = status["nodeInfo"]["systemUUID"].text();
  decoded.kubeletVersion = Version::parse(status["nodeInfo"]["kubeletVersion"].text());
  decoded.capacity = resources(status["capacity"]);
  decoded.allocatable = resources(status["allocatable"]);
  for (const auto attached : status["volumesAttached"].items()) {
    decoded.volumesAttached.push_back(attached["name"].text());
  }
  return decoded;
}

Budget budget(JsonView object) {
  const auto metadata = object["metadata"];
  const auto spec = object["spec"];
  const auto status = object["status"];
  return {.ns = metadata["namespace"].text(),
          .name = metadata["name"].text(),
          .resourceVersion = metadata["resourceVersion"].text(),
          .selector = selector(spec["selector"]),
          .minAvailable = Amount::parse(spec["minAvailable"].scalar()),
          .maxUnavailable = Amount::parse(spec["maxUnavailable"].scalar()),
          .alwaysEvictsUnready = spec["unhealthyPodEvictionPolicy"].text() == "AlwaysAllow",
          .operatorOwned = !metadata["ownerReferences"].items().empty(),
          .statusCurrent = status["observedGeneration"].integer() >= metadata["generation"].integer(),
          .syncFailed = status["conditions"].itemWith("reason", "SyncFailed").present(),
          .disruptionsAllowed = status["disruptionsAllowed"].count(),
          .currentHealthy = status["currentHealthy"].count(),
          .desiredHealthy = status["desiredHealthy"].count()};
}

Service service(JsonView object) {
  const auto spec = object["spec"];
  const auto ports = spec["ports"].items();
  const auto isForMetrics = [](JsonView port) {
    return port["name"].text().find("metrics") != std::string::npos;
  };
  Service decoded{.ns = object["metadata"]["namespace"].text(),
                  .name = object["metadata"]["name"].text(),
                  .loadBalancer = spec["type"].text() == "LoadBalancer",
                  .localTraffic = spec["externalTrafficPolicy"].text() == "Local",
                  .headless = spec["clusterIP"].text() == "None",
                  .publishesUnready = spec["publishNotReadyAddresses"].flag(),
                  .nodeLocal = spec["internalTrafficPolicy"].text() == "Local",
                  .onlyMetrics = !ports.empty() && std::ranges::all_of(ports, isForMetrics),
                  .podTargets = asksForPodTargets(object)};
  decoded.healthCheck = object["metadata"]["annotations"].textMap(
      [](std::string_view key) { return key.find("-healthcheck-") != std::string_view::npos; });
  if (spec["type"].text() != "ExternalName") decoded.selector = spec["selector"].textMap();
  for (const auto port : ports) {
    if (port["nodePort"].count() > 0) decoded.nodePorts.push_back(port["nodePort"].count());
  }
  if (const int port = spec["healthCheckNodePort"].count(); port > 0) decoded.nodePorts.push_back(port);
  for (const auto ingress : object["status"]["loadBalancer"]["ingress"].items()) {
    for (const char* form : {"ip", "hostname"}) {
      if (!ingress[form].text().empty()) decoded.addresses.push_back(ingress[form].text());
    }
  }
  return decoded;
}

EndpointSlice endpointSlice(JsonView object) {
  EndpointSlice decoded;
  for (const auto endpoint : object["endpoints"].items()) {
    const std::string& uid = endpoint["targetRef"]["uid"].text();
    // Proxies take an absent condition for true.
    if (!uid.empty())
      (endpoint["conditions"]["ready"].flag(true) ? decoded.ready : decoded.unready).push_back(uid);
  }
  std::ranges::sort(decoded.ready);
  std::ranges::sort(decoded.unready);
  return decoded;
}

NetworkPolicy networkPolicy(JsonView object) {
  const auto spec = object["spec"];
  NetworkPolicy decoded{.ns = object["metadata"]["namespace"].text(),
                        .name = object["metadata"]["name"].text(),
                        .pods = selector(spec["podSelector"]).value_or(Selector())};
  for (const auto& [rules, peers] : {std::pair("ingress", "from"), std::pair("egress", "to")}) {
    for (const auto rule : spec[rules].items()) {
      for (const auto peer : rule[peers].items()) {
        if (auto pods = selector(peer["podSelector"])) decoded.peers.push_back(std::move(*pods));
      }
    }
  }
  return decoded;
}

Claim claim(JsonView object) {
  const auto metadata = object["metadata"];
  const auto owner = controllerOf(metadata);
  return {.volume = object["spec"]["volumeName"].text(),
          .singleNode = !holdsAny(object["spec"]["accessModes"], {"ReadWriteMany", "ReadOnlyMany"}),
          .ephemeral = owner && owner->kind == "Pod",
          .selectedNode = metadata["annotations"]["volume.kubernetes.io/selected-node"].text(),
          .labels = metadata["labels"].textMap(),
          .deleting = metadata["deletionTimestamp"].present()};
}

Volume volume(JsonView object) {
  const auto spec = object["spec"];
  Volume decoded{.driver = spec["csi"]["driver"].text(),
                 .handle = spec["csi"]["volumeHandle"].text(),
                 .local = spec["local"].present() || spec["hostPath"].present(),
                 .nodeAffinity = nodeTerms(spec["nodeAffinity"]["required"])};
  const bool retained = object["status"]["phase"].text() == "Released" &&
                        spec["persistentVolumeReclaimPolicy"].text() == "Retain";
  if (retained)
    decoded.retainedFor = spec["claimRef"]["namespace"].text() + "/" + spec["claimRef"]["name"].text();
  for (const auto& requirement : labelledTopology(object["metadata"]["labels"].textMap())) {
    if (decoded.nodeAffinity.empty()) decoded.nodeAffinity.emplace_back();
    for (auto& term : decoded.nodeAffinity) term.labels.requirements.push_back(requirement);
  }
  return decoded;
}

VolumeAttachment attachment(JsonView object) {
  return {.node = object["spec"]["nodeName"].text(),
          .volume = object["spec"]["source"]["persistentVolumeName"].text(),
          .detachingSince = object["metadata"]["deletionTimestamp"].time(),
          .detachError = oneLine(object["status"]["detachError"]["message"].text())};
}

Resources attachLimits(JsonView csiNode) {
  Resources limits;
  for (const auto driver : csiNode["spec"]["drivers"].items()) {
    const auto most = driver["allocatable"]["count"];
    if (most.present()) limits[driver["name"].text()] = most.integer();
  }
  return limits;
}

std::string extendedResourceName(JsonView deviceClass) {
  return deviceClass["spec"]["extendedResourceName"].text();
}

Quota quota(JsonView object) {
  const auto spec = object["spec"];
  // Admission enforces the status, which follows the spec a moment later.
  const auto hard = object["status"]["hard"];
  return {
      .ns = object["metadata"]["namespace"].text(),
      .name = object["metadata"]["name"].text(),
      .scoped = !spec["scopes"].items().empty() || !spec["scopeSelector"]["matchExpressions"].items().empty(),
      .hard = resources(hard.present() ? hard : spec["hard"]),
      .used = resources(object["status"]["used"])};
}

Labels namespaceLabels(JsonView object) {
  return object["metadata"]["labels"].textMap();
}

std::vector<Webhook> webhooks(JsonView configuration) {
  std::vector<Webhook> all;
  for (const auto hook : configuration["webhooks"].items()) {
    const auto target = hook["clientConfig"]["service"];
    all.push_back(
        {.name = hook["name"].text(),
         .service = target.present() ? target["namespace"].text() + "/" + target["name"].text() : "",
         .failsClosed = hook["failurePolicy"].text() != "Ignore",
         .onPodCreation = interceptsCreation(hook, {"pods", "*", "pods/*", "*/*"}),
         .onEviction = interceptsCreation(hook, {"pods/eviction", "pods/*", "*/eviction", "*/*"}),
         .namespaces = selector(hook["namespaceSelector"]).value_or(Selector()),
         .objects = selector(hook["objectSelector"]).value_or(Selector()),
         .path = target["path"].text()});
  }
  return all;
}

Lease lease(JsonView object) {
  const auto spec = object["spec"];
  return {.name = object["metadata"]["name"].text(),
          .resourceVersion = object["metadata"]["resourceVersion"].text(),
          .holder = spec["holderIdentity"].text(),
          .duration = std::chrono::seconds(spec["leaseDurationSeconds"].count()),
          .acquiredAt = spec["acquireTime"].time().value_or(WallTime()),
          .renewedAt = spec["renewTime"].time().value_or(WallTime())};
}

}  // namespace snp::decode
