#include "cloud/gke/node_pool.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/autoscaling.h"
#include "cloud/field_rules.h"
#include "cloud/fields.h"
#include "cloud/taints.h"
#include "net/retry.h"

namespace snp::gke {
namespace {

using Form = FieldRule::Form;

constexpr auto carried = FieldRule::Change::carried;
constexpr auto inPlace = FieldRule::Change::carriedInPlace;
constexpr auto ignored = FieldRule::Change::ignored;
constexpr const char* scopesField = "/nodeConfig/oauthScopes";
constexpr const char* scopePrefix = "https://www.googleapis.com/auth/";
constexpr const char* acceleratorField = "/nodeConfig/guestAccelerator/type";

FieldRules makeRules() {
  FieldRules rules = {
      {"/instanceType", "/config/machineType"},
      {"/nodeLocations", "/locations", carried, Form::set},
      {"/maxPodsPerNode", "/maxPodsConstraint/maxPodsPerNode", carried, Form::countAsText},
      {acceleratorField, "/config/accelerators/acceleratorType", carried},
      {"/nodeConfig/guestAccelerator/count", "/config/accelerators/acceleratorCount", carried,
       Form::countAsText},
      {"/nodeConfig/guestAccelerator/gpuDriverInstallationConfig/gpuDriverVersion",
       "/config/accelerators/gpuDriverInstallationConfig/gpuDriverVersion", carried},
      {"/networkConfig/podRange", "/networkConfig/podRange", carried},
      {"/networkConfig/enablePrivateNodes", "/networkConfig/enablePrivateNodes", carried},
      {"/management/autoRepair", "/management/autoRepair", inPlace, Form::plain, "true"},
      {"/management/autoUpgrade", "/management/autoUpgrade", inPlace, Form::plain, "true"},
      {"/upgradeSettings/maxSurge", "/upgradeSettings/maxSurge", inPlace, Form::plain, "1"},
      {"/upgradeSettings/maxUnavailable", "/upgradeSettings/maxUnavailable", inPlace, Form::plain, "0"},
      {"", "/upgradeSettings/strategy", ignored, Form::plain, R"("SURGE")"},
      {"", "/autoscaling/locationPolicy", ignored, Form::plain, R"("BALANCED")"},
      {"", "/config/kubeletConfig/insecureKubeletReadonlyPortEnabled", ignored, Form::plain, "false"}};
  const auto config = [&](const std::string& name, Form form = Form::plain, const char* byDefault = "") {
    rules.push_back({"/nodeConfig/" + name, "/config/" + name, carried, form, byDefault});
  };
  for (const char* name : {"diskSizeGb", "diskType", "bootDiskKmsKey", "workloadMetadataConfig/mode"})
    config(name);
  for (const char* name : {"spot", "preemptible", "shieldedInstanceConfig/enableSecureBoot"})
    config(name, Form::plain, "false");
  for (const char* name : {"metadata", "resourceLabels"}) config(name, Form::map);
  for (const char* name : {"oauthScopes", "tags"}) config(name, Form::set);
  config("shieldedInstanceConfig/enableIntegrityMonitoring", Form::plain, "true");
  config("imageType", Form::plain, R"("COS_CONTAINERD")");
  config("serviceAccount", Form::plain, R"("default")");
  config("localSsdCount", Form::plain, "0");
  return ignoring({"/name",
                   "/version",
                   "/initialNodeCount",
                   "/etag",
                   "/selfLink",
                   "/status",
                   "/statusMessage",
                   "/conditions",
                   "/instanceGroupUrls",
                   "/podIpv4CidrSize",
                   "/kubeletCertInfo",
                   "/updateInfo",
                   "/config/labels",
                   "/config/taints",
                   "/config/effectiveCgroupMode",
                   "/config/nodeImageConfig",
                   "/config/bootDisk/diskType",
                   "/config/bootDisk/sizeGb",
                   "/autoscaling/enabled",
                   "/autoscaling/minNodeCount",
                   "/autoscaling/maxNodeCount",
                   "/autoscaling/totalMinNodeCount",
                   "/autoscaling/totalMaxNodeCount",
                   "/autoscaling/autoprovisioned",
                   "/management/upgradeOptions",
                   "/networkConfig/createPodRange",
                   "/networkConfig/podIpv4CidrBlock",
                   "/networkConfig/podIpv4RangeUtilization",
                   "/networkConfig/networkTierConfig",
                   "/maintenancePolicy/exclusionUntilEndOfSupport/startTime",
                   "/maintenancePolicy/exclusionUntilEndOfSupport/endTime"},
                  std::move(rules));
}

const FieldRules& rules() {
  static const FieldRules all = makeRules();
  return all;
}

// The API leaves out a zero or a false, also where the default is another.
Json withZeros(Json nodePool) {
  const auto fill = [&](const char* pointer, const Json& zeros) {
    const Json& given = JsonView(nodePool).at(pointer).json();
    if (!given.is_object()) return;
    Json whole = zeros;
    whole.update(given);
    putAt(nodePool, pointer, whole);
  };
  if (!nodePool.contains("management")) nodePool["management"] = Json::object();
  fill("/management", {{"autoRepair", false}, {"autoUpgrade", false}});
  fill("/config/shieldedInstanceConfig", {{"enableIntegrityMonitoring", false}});
  if (JsonView(nodePool).at("/upgradeSettings/strategy").text() != "BLUE_GREEN")
    fill("/upgradeSettings", {{"maxSurge", 0}});
  return nodePool;
}

// So a part of these that we send must hold its other defaults too.
void addDefaults(Json& nodePool) {
  const auto fill = [&](const std::string& parent, const char* key, const Json& value) {
    const JsonView given = JsonView(nodePool).at(parent);
    if (given.isObject() && !given.contains(key)) putAt(nodePool, parent + "/" + key, value);
  };
  fill("", "management", {{"autoRepair", true}});
  for (const char* key : {"autoRepair", "autoUpgrade"}) fill("/management", key, true);
  fill("/config/shieldedInstanceConfig", "enableIntegrityMonitoring", true);
  if (JsonView(nodePool).at("/upgradeSettings/strategy").text() != "BLUE_GREEN")
    fill("/upgradeSettings", "maxSurge", 1);
}

PoolState stateOf(const std::string& status) {
  if (status == "RUNNING" || status == "RUNNING_WITH_ERROR") return PoolState::running;
  if (status == "STOPPING") return PoolState::deleting;
  return status == "ERROR" ? PoolState::failed : PoolState::busy;
}

std::optional<Bounds> boundsOf(JsonView nodePool) {
  const JsonView autoscaling = nodePool["autoscaling"];
  if (!autoscaling["enabled"].flag()) return std::nullopt;
  if (autoscaling["totalMaxNodeCount"].count() > 0)
    return Bounds{autoscaling["totalMinNodeCount"].count(), autoscaling["totalMaxNodeCount"].count()};
  const int zones = static_cast<int>(nodePool["locations"].items().size());
  return Bounds{autoscaling["minNodeCount"].count() * zones, autoscaling["maxNodeCount"].count() * zones};
}

Json autoscalingOf(const std::optional<Bounds>& bounds, JsonView former) {
  if (!bounds) return {{"enabled", false}};
  Json autoscaling = {
      {"enabled", true}, {"totalMinNodeCount", bounds->least}, {"totalMaxNodeCount", bounds->most}};
  if (former.contains("locationPolicy")) autoscaling["locationPolicy"] = member(former, "locationPolicy");
  return autoscaling;
}

// Such as a2 and g2, whose GPUs come with the machine type.
bool hasOwnGpus(const MachineTemplate& machines) {
  return familyOf(machines).starts_with('a') || familyOf(machines).starts_with('g');
}

// gcloud and the native resource take these short names.
std::string urlOfScope(const std::string& scope) {
  static const Labels aliases = {{"compute-ro", "compute.readonly"},
                                 {"compute-rw", "compute"},
                                 {"logging-write", "logging.write"},
                                 {"monitoring-read", "monitoring.read"},
                                 {"monitoring-write", "monitoring.write"},
                                 {"service-control", "servicecontrol"},
                                 {"service-management", "service.management.readonly"},
                                 {"sql-admin", "sqlservice.admin"},
                                 {"storage-full", "devstorage.full_control"},
                                 {"storage-ro", "devstorage.read_only"},
                                 {"storage-rw", "devstorage.read_write"},
                                 {"trace", "trace.append"},
                                 {"userinfo-email", "userinfo.email"}};
  if (scope.starts_with("https://")) return scope;
  return scopePrefix + (aliases.contains(scope) ? aliases.at(scope) : scope);
}

void setAsideStamps(Pool& pool, const Fields& declared) {
  Fields& fields = pool.machines.openFields;
  for (const auto& [key, value] : Fields(fields)) {
    const bool isStamp = key.starts_with("/nodeConfig/resourceLabels/goog-") ||
                         (key == "/nodeConfig/metadata/disable-legacy-endpoints" && value == R"("true")") ||
                         (hasOwnGpus(pool.machines) &&
                          (key == acceleratorField || key == "/nodeConfig/guestAccelerator/count"));
    if (isStamp) pool.implied.openFields.insert(fields.extract(key));
  }
  // It adds these two scopes where the cluster sends logs and metrics.
  std::vector<std::string> scopes = JsonView(fieldValue(fields, scopesField)).texts();
  const std::vector<std::string> named = JsonView(fieldValue(declared, scopesField)).texts();
  for (const std::string added : {"logging.write", "monitoring"}) {
    if (std::ranges::count(named, scopePrefix + added) == 0) std::erase(scopes, scopePrefix + added);
  }
  setField(pool.implied.openFields, scopesField, scopes);

  for (const Taint& taint : taintsOfKind(pool.machines)) {
    if (std::erase(pool.machines.taints, taint) > 0) pool.implied.taints.push_back(taint);
  }
  if (auto label = pool.machines.labels.extract("sandbox.gke.io/runtime"))
    pool.implied.labels.insert(std::move(label));
}

}  // namespace

std::string familyOf(const MachineTemplate& machines) {
  const std::string type = textIn(machines.fields, "/instanceType");
  return type.substr(0, type.find('-'));
}

std::vector<std::string> zonesIn(const MachineTemplate& machines) {
  return JsonView(fieldValue(machines.openFields, "/nodeLocations")).texts();
}

bool isSpot(const MachineTemplate& machines) {
  return fieldValue(machines.openFields, "/nodeConfig/spot") == true ||
         fieldValue(machines.openFields, "/nodeConfig/preemptible") == true;
}

std::vector<Taint> taintsOfKind(const MachineTemplate& machines) {
  const std::string family = familyOf(machines);
  const auto has = [&](const char* pointer) {
    return machines.openFields.contains(std::string(undeclarableFields) + pointer);
  };
  std::vector<Taint> taints;
  const auto add = [&](bool applies, const char* key, const char* value) {
    if (applies) taints.push_back({key, value, "NoSchedule"});
  };
  add(hasOwnGpus(machines) || machines.openFields.contains(acceleratorField), "nvidia.com/gpu", "present");
  // Such as t2a and c4a.
  add(family.size() == 3 && family.ends_with('a') && !has("/config/taintConfig/architectureTaintBehavior"),
      "kubernetes.io/arch", "arm64");
  add(textIn(machines.openFields, "/nodeConfig/imageType").starts_with("WINDOWS"), "node.kubernetes.io/os",
      "windows");
  add(has("/config/sandboxConfig/type"), "sandbox.gke.io/runtime", "gvisor");
  return taints;
}

BlockFields fieldsOfBlock(JsonView block) {
  Json spelt = block.isObject() ? block.json() : Json::object();
  if (const JsonView image = block.at("/nodeConfig/imageType"); image.present())
    putAt(spelt, "/nodeConfig/imageType", absl::AsciiStrToUpper(image.text()));
  if (auto scopes = block.at(scopesField).texts(); !scopes.empty()) {
    for (auto& scope : scopes) scope = urlOfScope(scope);
    putAt(spelt, scopesField, scopes);
  }
  return fieldsInBlock(rules(), spelt);
}

Result<Pool> poolOf(JsonView nodePool, const Fields& declared) {
  std::vector<std::string> problems;
  for (const JsonView condition : nodePool["conditions"].items())
    problems.push_back(condition["message"].text());
  Pool pool{.id = nodePool["name"].text(),
            .name = nodePool["name"].text(),
            .state = stateOf(nodePool["status"].text()),
            .problem = oneLine(listSome(problems))};
  pool.nodeLabels = {{poolLabel, pool.name}};
  SNP_TRY(readLabelsInto(pool, nodePool["config"]["labels"].textMap()));
  pool.machines.taints = taintsIn(nodePool["config"]["taints"]);

  Json settings = withZeros(nodePool.json());
  const auto accelerators = nodePool["config"]["accelerators"].items();
  putAt(settings, "/config/accelerators", accelerators.empty() ? Json() : accelerators.front().json());
  readFields(rules(), settings, pool);
  readUndeclarableFields(rules(), settings, pool);
  pool.liveFields = withBounds(pool.liveFields, boundsOf(nodePool));
  setAsideStamps(pool, declared);

  if (accelerators.size() > 1) pool.otherSettings.insert("second accelerator");
  if (nodePool.at("/config/imageType").text().starts_with("CUSTOM"))
    pool.otherSettings.insert("custom image");
  return pool;
}

Json nodePoolOf(const PoolSpec& spec, const PoolMarks& marks) {
  Json nodePool = objectOf(rules(), spec);
  nodePool["name"] = spec.name;
  nodePool["config"]["labels"] = labelsInCloud(spec.machines.labels, spec.logicalName, marks);
  putAt(nodePool, "/config/taints", listOf(spec.machines.taints, EffectSpelling::upperCase));
  if (const Json accelerator = JsonView(nodePool).at("/config/accelerators").json();
      accelerator.is_object()) {
    putAt(nodePool, "/config/accelerators", Json::array({accelerator}));
  }
  const auto bounds = boundsIn(spec.liveFields);
  putAt(nodePool, "/autoscaling", bounds ? autoscalingOf(bounds, JsonView(nodePool)["autoscaling"]) : Json());
  addDefaults(nodePool);
  return nodePool;
}

// Each call changes one thing. None names a version or an image, which would make GKE drain the nodes.
std::pair<std::string, Json> nextChange(const Json& nodePool, const Pool& found, const Pool& target) {
  const Labels labels = JsonView(nodePool)["config"]["labels"].textMap();
  const Labels wantedLabels = withChanges(labels, labelsInCloud({}, found.logicalName, found.marks),
                                          labelsInCloud({}, target.logicalName, target.marks));
  const Json& etag = member(nodePool, "etag");
  if (wantedLabels != labels) return {"", {{"labels", {{"labels", wantedLabels}}}, {"etag", etag}}};
  if (const auto bounds = boundsIn(target.liveFields); bounds != boundsIn(found.liveFields))
    return {":setAutoscaling", {{"autoscaling", autoscalingOf(bounds, member(nodePool, "autoscaling"))}}};

  Json present = withZeros(nodePool);
  putAt(present, "/management/upgradeOptions", nullptr);
  if (!present.contains("upgradeSettings")) present["upgradeSettings"] = {{"maxSurge", 1}};
  present["upgradeSettings"].emplace("maxUnavailable", 0);
  Json wanted = present;
  writeFields(rules(), found.liveFields, target.liveFields, wanted);
  if (wanted["management"] != present["management"])
    return {":setManagement", {{"management", wanted["management"]}}};
  if (wanted["upgradeSettings"] != present["upgradeSettings"])
    return {"", {{"upgradeSettings", wanted["upgradeSettings"]}, {"etag", etag}}};
  return {};
}

}  // namespace snp::gke
