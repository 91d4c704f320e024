#include "cloud/hypershift/node_pools.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cloud/fields.h"
#include "cloud/hypershift/findings.h"
#include "cloud/taints.h"
#include "model/keys.h"

namespace snp::hypershift {
namespace {

using namespace management;
using Form = FieldRule::Form;

constexpr auto inPlace = FieldRule::Change::inPlace;
constexpr auto needsMachines = FieldRule::Change::needsMachines;
constexpr const char* resourceTags = "/platform/aws/resourceTags";
constexpr const char* agentLabels = "/platform/agent/agentLabelSelector/matchLabels";
constexpr const char* poolLabelOfNodes = "/spec/nodeLabels/safenodepool~1pool";

std::string inSpec(std::string_view pointer) {
  return fmt::format("/spec{}", pointer);
}

FieldRules makeRules() {
  FieldRules rules = {
      {"/arch", "", needsMachines, Form::plain, R"("amd64")"},
      {"/management/upgradeType", "", needsMachines, Form::plain, R"("Replace")"},
      {"/platform/aws/securityGroups", "", needsMachines, Form::set},
      {"/platform/kubevirt/compute/cores", "", needsMachines, Form::plain, "2"},
      {"/platform/kubevirt/compute/memory", "", needsMachines, Form::quantity, R"("8Gi")"},
      {"/platform/kubevirt/rootVolume/persistent/size", "", needsMachines, Form::quantity, R"("32Gi")"},
      {"/management/autoRepair", "", inPlace},
      {"/autoScaling/min", "", inPlace},
      {"/autoScaling/max", "", inPlace},
      {"/nodeDrainTimeout", "", inPlace, Form::duration, R"("0s")"},
      {"/nodeVolumeDetachTimeout", "", inPlace, Form::duration, R"("0s")"}};
  for (const char* field :
       {"/release/image", "/config", "/tuningConfig", "/platform/type", "/platform/aws/instanceType",
        "/platform/aws/instanceProfile", "/platform/aws/ami", "/platform/aws/subnet/id",
        "/platform/aws/rootVolume/size", "/platform/aws/rootVolume/type", "/platform/aws/rootVolume/iops",
        "/platform/aws/rootVolume/encrypted", "/platform/aws/rootVolume/encryptionKey",
        "/platform/kubevirt/rootVolume/persistent/storageClass", agentLabels}) {
    rules.push_back({field});
  }
  for (auto& rule : rules) rule.inObject = inSpec(rule.inBlock);
  return rules;
}

const FieldRules& rules() {
  static const FieldRules all = makeRules();
  return all;
}

// HyperShift tags machines as its cluster's own, whatever is declared.
void addTags(Fields& fields, Labels tags) {
  std::erase_if(tags, [](const auto& tag) { return tag.first.starts_with("kubernetes.io/cluster/"); });
  addEntries(fields, resourceTags, tags);
}

// The API defaults some of these only where the whole enclosing object is absent.
void writeDefaults(bool kubevirt, Json& object) {
  for (const auto& rule : rules()) {
    const bool applies =
        rule.change == needsMachines && (kubevirt || !rule.inBlock.starts_with("/platform/"));
    if (applies && !rule.byDefault.empty())
      putAt(object, rule.inObject, parseJson(rule.byDefault).value_or(Json()));
  }
}

}  // namespace

BlockFields fieldsOfBlock(JsonView block) {
  BlockFields found = fieldsInBlock(rules(), block);
  addTags(found.openFields, block.at("/platform/aws")["resourceTags"].textMap());
  return found;
}

std::optional<Version> kubernetesOf(std::string_view release) {
  // OpenShift 4.21 runs Kubernetes 1.34, and 5.0 runs 1.36.
  const auto version = Version::parse(release);
  if (!version || (version->majorNumber != 4 && version->majorNumber != 5)) return std::nullopt;
  return Version{1, version->minorNumber + (version->majorNumber == 4 ? 13 : 36)};
}

NodePools::NodePools(ManagementCluster management, Place place)
    : PoolObjects(
          {"hypershift", "NodePool", "nodepools",
           "HyperShift replaces a NodePool's machines by itself once its spec changes, and has no way "
           "to remove a chosen one"},
          std::move(management), std::move(place)) {}

Result<std::string> NodePools::apiVersion() {
  return management().apiVersionOf("hypershift.openshift.io", {"v1beta1"});
}

Result<Json> NodePools::clusterObject() {
  SNP_LET(version, apiVersion());
  return management().kube().get(apiPath(version, "hostedclusters", place().ns, place().cluster));
}

Result<Version> NodePools::controlPlaneVersion() {
  SNP_LET(cluster, clusterObject());
  const auto version = kubernetesOf(JsonView(cluster).at("/status/version/desired/version").text());
  return version ? *version : workloadVersion();
}

Result<Secret> NodePools::mintKubeconfig() {
  SNP_LET(cluster, clusterObject());
  const std::string name = JsonView(cluster).at("/status/kubeconfig/name").text();
  return management().kubeconfigIn(place().ns, name.empty() ? place().cluster + "-admin-kubeconfig" : name,
                                   "kubeconfig");
}

Result<std::vector<Machine>> NodePools::machines(const Pool& pool) {
  std::string controlPlaneNamespace = place().ns + "-" + place().cluster;
  std::ranges::replace(controlPlaneNamespace, '.', '-');
  SNP_LET(found, management().machineObjects(controlPlaneNamespace));
  const std::string owner = place().ns + "/" + pool.id;
  std::vector<Machine> all;
  for (const auto& object : found) {
    if (JsonView(object).at("/metadata/annotations")[nodePoolLabel].text() != owner) continue;
    all.push_back(machineOf(object));
  }
  return all;
}

Result<NodeForecast> NodePools::forecast(const PoolSpec& spec) {
  NodeForecast forecast{.perPoolLabels = {nodePoolLabel}};
  const std::string arch = textIn(spec.machines.fields, "/arch");
  forecast.labels["kubernetes.io/arch"] = arch.empty() ? "amd64" : arch;
  if (const std::string type = textIn(spec.machines.fields, "/platform/aws/instanceType"); !type.empty()) {
    forecast.labels[keys::instanceType] = type;
  }
  return forecast;
}

Result<> NodePools::readSpec(JsonView object, Pool& pool) {
  const JsonView spec = object["spec"];
  readFields(rules(), object, pool);
  pool.machines.labels = spec["nodeLabels"].textMap();
  pool.machines.labels.erase(keys::pool);
  pool.machines.taints = taintsIn(spec["taints"]);
  Labels tags;
  for (const JsonView tag : spec.at("/platform/aws")["resourceTags"].items()) {
    tags[tag["key"].text()] = tag["value"].text();
  }
  addTags(pool.machines.openFields, std::move(tags));
  pool.nodeLabels = {{nodePoolLabel, pool.name}};
  pool.problem = firstComplaint(object, {"ReconciliationActive", "ValidReleaseImage", "SupportedVersionSkew",
                                         "ValidPlatformImage", "ValidMachineConfig", "ValidTuningConfig",
                                         "ValidMachineTemplate", "AllMachinesReady", "AllNodesHealthy"});
  if (!spec.contains("autoScaling")) return {};
  // It then has no replicas, and its status counts only the machines that are ready.
  SNP_LET(members, machines(pool));
  const auto staying = std::ranges::count(members, false, &Machine::leaving);
  pool.size = std::max(static_cast<int>(staying), spec["autoScaling"]["min"].count());
  return {};
}

Result<> NodePools::writeSpec(const PoolSpec& spec, Json& object) {
  writeDefaults(textIn(spec.machines.fields, "/platform/type") == "KubeVirt", object);
  writeFields(rules(), {}, spec.machines.fields, object);
  writeFields(rules(), {}, withoutAutoScaling(spec.liveFields), object);
  Json tags;
  for (const auto& [key, value] : entriesOf(spec.machines.openFields, resourceTags)) {
    tags.push_back({{"key", key}, {"value", value}});
  }
  putAt(object, inSpec(resourceTags), tags);
  putAt(object, "/spec/nodeLabels", labelsInCloud(spec.machines.labels, spec.logicalName, {}));
  putAt(object, "/spec/taints", listOf(spec.machines.taints));
  return {};
}

void NodePools::writeInPlace(const Pool& present, const Pool& wanted, Json& object) const {
  writeFields(rules(), present.liveFields, wanted.liveFields, object);
  // A NodePool has either replicas or autoScaling, and with neither it has no machine.
  if (JsonView(object).at("/spec/autoScaling").present()) {
    putAt(object, "/spec/replicas", nullptr);
  } else if (!JsonView(object).at("/spec/replicas").present()) {
    putAt(object, "/spec/replicas", present.size);
  }
  // An edit of nodeLabels replaces no machine.
  if (!JsonView(object).at(poolLabelOfNodes).text().empty() && !wanted.logicalName.empty()) {
    putAt(object, poolLabelOfNodes, wanted.logicalName);
  }
}

void NodePools::writeSize(int size, Json& object) const {
  const JsonView bounds = JsonView(object).at("/spec/autoScaling");
  if (!bounds.present()) {
    PoolObjects::writeSize(size, object);
  } else {
    putAt(object, "/spec/autoScaling", {{"min", size}, {"max", std::max(size, bounds["max"].count())}});
  }
}

Result<Findings> NodePools::checkMachines(const PoolSpec& spec, JsonView cluster) {
  Findings findings;
  const std::string image = textIn(spec.machines.fields, "/release/image");
  const auto runs = kubernetesOf(image.substr(image.rfind(':') + 1));
  if (runs && spec.version && runs->olderThan({spec.version->majorNumber, spec.version->minorNumber})) {
    findings.push_back({codes::releaseTooOld, "pool " + spec.name,
                        fmt::format("its release image runs Kubernetes {}, which is below version {}",
                                    runs->text(), spec.version->text()),
                        "Set a newer release image.", "hypershift.release.image"});
  }
  const std::string& clusterRelease = cluster.at("/status/version/desired/version").text();
  if (const auto plane = kubernetesOf(clusterRelease); runs && plane && plane->olderThan(*runs)) {
    findings.push_back(
        notYet(codes::releaseAhead, "pool " + spec.name,
               fmt::format("its release is above the cluster's {}, so HyperShift would make no node",
                           clusterRelease),
               "Upgrade the HostedCluster first.", "release.image"));
  }
  if (textIn(spec.machines.fields, "/platform/type") == "AWS" &&
      textIn(spec.machines.fields, "/platform/aws/instanceProfile").empty()) {
    findings.push_back({codes::noInstanceProfile, "pool " + spec.name,
                        "it names no instance profile, so HyperShift takes <infra id>-worker-profile, and no "
                        "node joins unless that exists",
                        "The hypershift command creates <infra id>-worker: set that.",
                        "hypershift.platform.aws.instanceProfile"});
  }
  return findings;
}

std::vector<std::string> NodePools::undeclarable(const Json& object) const {
  FieldRules known = rules();
  known.push_back({.inObject = inSpec(resourceTags)});
  const Json defaults = {{"/attachDefaultNetwork", true},
                         {"/networkInterfaceMultiqueue", "Enable"},
                         {"/compute/qosClass", "Burstable"},
                         {"/rootVolume/type", "Persistent"}};
  for (const auto& [field, value] : defaults.items()) {
    const std::string pointer = "/spec/platform/kubevirt" + field;
    if (JsonView(object).at(pointer).json() == value) known.push_back({.inObject = pointer});
  }
  for (const char* field :
       {"/clusterName", "/replicas", "/nodeLabels", "/taints", "/management/replace", "/management/inPlace"})
    known.push_back({.inObject = inSpec(field)});
  return uncovered(known, object, "/spec");
}

}  // namespace snp::hypershift
