#include "kube/replacement_pod.h"

#include <nlohmann/json.hpp>

#include "net/json.h"

namespace snp::encode {
namespace {

// `model` is a pod or a pod template.
Json podLike(JsonView model, const Replacement& replacement, const std::string& name) {
  const OwnerReference& owner = replacement.owner;
  Json metadata{{"name", name}, {"generateName", owner.name + "-"}, {"namespace", replacement.pod.ns}};
  metadata["labels"] = model["metadata"]["labels"].textMap();
  metadata["annotations"] = model["metadata"]["annotations"].textMap();
  metadata["ownerReferences"].push_back({{"apiVersion", owner.apiVersion},
                                         {"kind", owner.kind},
                                         {"name", owner.name},
                                         {"uid", owner.uid},
                                         {"controller", true}});
  const Json spec = model["spec"].isObject() ? model["spec"].json() : Json::object();
  return {{"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", metadata}, {"spec", spec}};
}

std::string dryRunName(const OwnerReference& owner) {
  constexpr size_t longestPrefix = 50;
  return owner.name.substr(0, longestPrefix) + "x-dry-run";
}

// Each claim template gives a volume, in place of one of the same name.
Json volumesWithClaims(JsonView ownerSpec, const std::string& podName) {
  Json volumes = Json::array();
  Names claimed;
  for (const auto claim : ownerSpec["volumeClaimTemplates"].items()) {
    const std::string& name = claim["metadata"]["name"].text();
    claimed.insert(name);
    volumes.push_back(
        {{"name", name}, {"persistentVolumeClaim", {{"claimName", fmt::format("{}-{}", name, podName)}}}});
  }
  for (const auto volume : ownerSpec["template"]["spec"]["volumes"].items()) {
    if (!claimed.contains(volume["name"].text())) volumes.push_back(volume.json());
  }
  return volumes;
}

}  // namespace

Json replacementFromTemplate(const Replacement& replacement, JsonView owner) {
  const auto spec = owner["spec"];
  Json pod = podLike(spec["template"], replacement, dryRunName(replacement.owner));
  pod["spec"]["volumes"] = volumesWithClaims(spec, replacement.pod.name);
  if (!replacement.owner.traits.keepsPodNames) return pod;
  // The present pod's name is taken, and some webhooks read an ordinal from a member's name.
  const int64_t ordinal = int64_t{spec["ordinals"]["start"].count()} + spec["replicas"].count(1);
  const std::string name = fmt::format("{}-{}", replacement.owner.name, ordinal);
  pod["metadata"]["name"] = name;
  Json& labels = pod["metadata"]["labels"];
  labels["statefulset.kubernetes.io/pod-name"] = replacement.pod.name;
  labels["apps.kubernetes.io/pod-index"] = std::to_string(ordinal);
  labels["controller-revision-hash"] = owner["status"]["updateRevision"].text();
  return pod;
}

Json replacementFromPod(const Replacement& replacement, JsonView pod) {
  Json copy = podLike(pod, replacement, dryRunName(replacement.owner));
  for (const char* field : {"nodeName", "ephemeralContainers", "priority", "preemptionPolicy", "overhead"})
    copy["spec"].erase(field);
  return copy;
}

RequiredConfig requiredConfigOf(JsonView pod) {
  RequiredConfig required;
  const auto noteOne = [&](const char* kind, JsonView reference, const std::string& name) {
    // Kubernetes puts the cluster's own certificate into every namespace.
    if (name.empty() || name == "kube-root-ca.crt" || reference["optional"].flag()) return;
    Names& keys = required[{kind, name}];
    if (reference["key"].present()) keys.insert(reference["key"].text());
    for (const auto item : reference["items"].items()) keys.insert(item["key"].text());
  };
  const auto note = [&](JsonView configMap, JsonView secret, const char* secretName = "name") {
    noteOne("ConfigMap", configMap, configMap["name"].text());
    noteOne("Secret", secret, secret[secretName].text());
  };
  for (const auto volume : pod["spec"]["volumes"].items()) {
    note(volume["configMap"], volume["secret"], "secretName");
    for (const auto source : volume["projected"]["sources"].items())
      note(source["configMap"], source["secret"]);
  }
  for (const char* list : {"initContainers", "containers"}) {
    for (const auto container : pod["spec"][list].items()) {
      for (const auto source : container["envFrom"].items())
        note(source["configMapRef"], source["secretRef"]);
      for (const auto variable : container["env"].items())
        note(variable["valueFrom"]["configMapKeyRef"], variable["valueFrom"]["secretKeyRef"]);
    }
  }
  return required;
}

}  // namespace snp::encode
