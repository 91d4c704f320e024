#include "kube/encode.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/secret.h"
#include "base/text.h"
#include "kube/kinds.h"
#include "model/keys.h"
#include "model/withdrawal.h"
#include "net/json.h"

namespace snp::encode {
namespace {

Json metadataEdits(const LabelEdits& labels, const LabelEdits& annotations) {
  Json metadata = Json::object();
  for (const auto& [key, value] : labels) metadata["labels"][key] = value ? Json(*value) : Json();
  for (const auto& [key, value] : annotations) metadata["annotations"][key] = value ? Json(*value) : Json();
  return metadata;
}

Json editedTaints(const NodePatch& patch, JsonView present) {
  Json taints = Json::array();
  auto toAdd = patch.addTaints;
  for (const auto stored : present["spec"]["taints"].items()) {
    const Taint taint{stored["key"].text(), stored["value"].text(), stored["effect"].text()};
    const bool wantedAsItIs = std::erase(toAdd, taint) > 0;
    const bool replaced = std::ranges::any_of(
        toAdd, [&](const Taint& added) { return added.key == taint.key && added.effect == taint.effect; });
    if (wantedAsItIs || (!replaced && std::ranges::count(patch.removeTaints, taint.key) == 0)) {
      taints.push_back(parseJson(stored.dump()).value_or(Json()));
    }
  }
  for (const auto& taint : toAdd)
    taints.push_back({{"key", taint.key}, {"value", taint.value}, {"effect", taint.effect}});
  return taints;
}

Json ownerReference(const OwnerReference& owner) {
  return {{"apiVersion", owner.apiVersion}, {"kind", owner.kind}, {"name", owner.name}, {"uid", owner.uid}};
}

Json evictionOf(const PodName& pod) {
  Json body{{"apiVersion", "policy/v1"}, {"kind", "Eviction"}};
  body["metadata"] = {{"name", pod.name}, {"namespace", pod.ns}};
  body["deleteOptions"]["preconditions"]["uid"] = pod.uid;
  return body;
}

const char* nameOf(Requirement::Operator op) {
  using enum Requirement::Operator;
  switch (op) {
    case in:
      return "In";
    case notIn:
      return "NotIn";
    case exists:
      return "Exists";
    case doesNotExist:
      return "DoesNotExist";
    case greaterThan:
      return "Gt";
    case lessThan:
      return "Lt";
  }
  return "";
}

Json labelSelector(const Selector& selector) {
  Json expressions = Json::array();
  for (const auto& part : selector.requirements) {
    expressions.push_back({{"key", part.key}, {"operator", nameOf(part.op)}, {"values", part.values}});
  }
  return {{"matchExpressions", expressions}};
}

Json ownObject(const char* apiVersion, const char* kind, const std::string& name,
               const std::string& version) {
  Json metadata{{"name", name}, {"namespace", ownNamespace}};
  metadata["labels"][managedByKey] = managedByValue;
  if (!version.empty()) metadata["resourceVersion"] = version;
  return {{"apiVersion", apiVersion}, {"kind", kind}, {"metadata", metadata}};
}

// No registry can have a name under .invalid, and nothing is pulled anyway. The zeros keep a LimitRange from
// filling in its defaults. The security settings pass the `restricted` level.
constexpr const char* fenceSpec = R"({
  "automountServiceAccountToken": false,
  "enableServiceLinks": false,
  "terminationGracePeriodSeconds": 0,
  "tolerations": [{"operator": "Exists"}],
  "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
  "containers": [{
    "name": "placeholder",
    "image": "safenodepool.invalid/never-runs:0",
    "imagePullPolicy": "Never",
    "resources": {"requests": {"cpu": "0", "memory": "0"}, "limits": {"cpu": "0", "memory": "0"}},
    "securityContext": {
      "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}
    }
  }]
})";

}  // namespace

std::string nodePatch(const NodePatch& patch, JsonView present) {
  Json body{{"metadata", metadataEdits(patch.labels, patch.annotations)}};
  if (!patch.resourceVersion.empty()) body["metadata"]["resourceVersion"] = patch.resourceVersion;
  if (patch.unschedulable) body["spec"]["unschedulable"] = *patch.unschedulable;
  if (present.present()) {
    body["metadata"]["resourceVersion"] = present["metadata"]["resourceVersion"].text();
    body["spec"]["taints"] = editedTaints(patch, present);
  }
  return jsonText(body);
}

std::string podPatch(const PodPatch& patch) {
  Json metadata = metadataEdits(patch.labels, patch.annotations);
  metadata["uid"] = patch.pod.uid;
  if (patch.addOwner) metadata["ownerReferences"].push_back(ownerReference(*patch.addOwner));
  if (!patch.removeOwnerUid.empty()) {
    metadata["ownerReferences"].push_back({{"$patch", "delete"}, {"uid", patch.removeOwnerUid}});
  }
  return jsonText({{"metadata", metadata}});
}

// lastTransitionTime stays, so that a pod which is put back does not have to sit out minReadySeconds again.
std::string readinessPatch(const ReadinessPatch& patch) {
  Json condition{{"type", "Ready"}, {"status", "True"}, {"reason", nullptr}, {"message", nullptr}};
  if (!patch.ready) {
    condition["status"] = "False";
    condition["reason"] = withdrawnReason;
    condition["message"] = "Out of its Services, since it is about to be evicted";
  }
  Json body{{"metadata", {{"uid", patch.pod.uid}}}};
  if (!patch.resourceVersion.empty()) body["metadata"]["resourceVersion"] = patch.resourceVersion;
  body["status"]["conditions"].push_back(std::move(condition));
  return jsonText(body);
}

// Some operators' webhooks look for it in the body, and not in the request's own flag.
std::string dryRunEviction(const PodName& pod) {
  Json body = evictionOf(pod);
  body["deleteOptions"]["dryRun"] = Json::array({"All"});
  return jsonText(body);
}

std::string eviction(const PodName& pod, const std::string& atVersion) {
  Json body = evictionOf(pod);
  if (!atVersion.empty()) body["deleteOptions"]["preconditions"]["resourceVersion"] = atVersion;
  return jsonText(body);
}

std::string placeholder(const Placeholder& placeholder, bool critical) {
  Json pod = ownObject("v1", "Pod", placeholder.name, "");
  pod["metadata"]["labels"][keys::placeholder] = placeholder.lineage;
  pod["metadata"]["ownerReferences"].push_back(
      ownerReference({"v1", "Node", placeholder.node, placeholder.nodeUid}));
  Json& spec = pod["spec"] = parseJson(fenceSpec).value_or(Json());
  spec["nodeName"] = placeholder.node;
  if (critical) spec["priorityClassName"] = "system-node-critical";
  spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].push_back(
      {{"labelSelector", labelSelector(placeholder.pods)},
       {"namespaces", Json::array({placeholder.podNamespace})},
       {"topologyKey", keys::leaving}});
  return jsonText(pod);
}

std::string lease(const Lease& lease) {
  Json object = ownObject("coordination.k8s.io/v1", "Lease", lease.name, lease.resourceVersion);
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(lease.duration).count();
  object["spec"] = {{"holderIdentity", lease.holder},
                    {"leaseDurationSeconds", std::max<int64_t>(1, seconds)},
                    {"acquireTime", formatMicroTime(lease.acquiredAt)},
                    {"renewTime", formatMicroTime(lease.renewedAt)}};
  return jsonText(object);
}

std::string document(const Document& document) {
  Json object = ownObject("v1", "ConfigMap", document.name, document.resourceVersion);
  for (const auto& [key, value] : document.data) object["data"][key] = value;
  return jsonText(object);
}

std::string event(const Event& event, WallTime now) {
  constexpr size_t longestMessage = 1000;
  Json subject = ownerReference({"v1", event.kind, event.name, event.uid});
  if (!event.ns.empty()) subject["namespace"] = event.ns;
  return jsonText({{"apiVersion", "v1"},
                   {"kind", "Event"},
                   {"metadata", {{"name", "safenodepool." + randomId()}, {"namespace", namespaceOf(event)}}},
                   {"involvedObject", subject},
                   {"type", event.warning ? "Warning" : "Normal"},
                   {"reason", event.reason},
                   {"message", redact(event.message).substr(0, longestMessage)},
                   {"source", {{"component", managedByValue}}},
                   {"reportingComponent", managedByValue},
                   {"firstTimestamp", formatTime(now)},
                   {"lastTimestamp", formatTime(now)},
                   {"count", 1}});
}

std::string accessReview(const Permission& permission) {
  const auto parts = split(permission.resource, '/');
  Json review{{"apiVersion", "authorization.k8s.io/v1"}, {"kind", "SelfSubjectAccessReview"}};
  review["spec"]["resourceAttributes"] = {{"verb", permission.verb},
                                          {"group", permission.group},
                                          {"resource", parts.empty() ? "" : parts[0]},
                                          {"subresource", parts.size() > 1 ? parts[1] : ""},
                                          {"namespace", permission.ns}};
  return jsonText(review);
}

std::string deletion(const std::string& resourceVersion) {
  Json options{{"apiVersion", "v1"}, {"kind", "DeleteOptions"}};
  if (!resourceVersion.empty()) options["preconditions"]["resourceVersion"] = resourceVersion;
  return jsonText(options);
}

std::string namespaceOf(const Event& event) {
  return event.ns.empty() ? "default" : event.ns;
}

}  // namespace snp::encode
