#include "cloud/aks/agent_pool.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/autoscaling.h"
#include "cloud/field_rules.h"
#include "cloud/fields.h"
#include "model/keys.h"
#include "net/retry.h"

namespace snp::aks {
namespace {

using Form = FieldRule::Form;

constexpr auto carried = FieldRule::Change::carried;
constexpr auto inPlace = FieldRule::Change::carriedInPlace;
constexpr auto ignored = FieldRule::Change::ignored;
constexpr std::string_view markPrefix = "safenodepool/";

// In a PUT, nodeImageVersion would ask for a rollback. The others cannot be written.
const std::vector<std::string>& unwritable() {
  static const std::vector<std::string> pointers = {
      "/nodeImageVersion",         "/eTag", "/provisioningState", "/status", "/currentOrchestratorVersion",
      "/virtualMachineNodesStatus"};
  return pointers;
}

const FieldRules& rules() {
  static const FieldRules all = ignoring(
      unwritable(),
      ignoring({"/count", "/minCount", "/maxCount", "/enableAutoScaling", "/nodeLabels", "/nodeTaints",
                "/powerState", "/orchestratorVersion", "/type", "/creationData", "/virtualMachinesProfile"},
               {{"/instanceType", "/vmSize"},
                {"/zones", "/availabilityZones", carried, Form::set},
                {"/osDiskSizeGb", "/osDiskSizeGB", carried},
                {"/osDiskType", "/osDiskType", carried},
                {"/osType", "/osType", carried, Form::plain, R"("Linux")"},
                {"/osSku", "/osSKU", carried, Form::plain, R"("Ubuntu")"},
                {"/maxPods", "/maxPods", carried},
                {"/vnetSubnetId", "/vnetSubnetID", carried},
                {"/podSubnetId", "/podSubnetID", carried},
                {"/priority", "/scaleSetPriority", carried, Form::plain, R"("Regular")"},
                {"/evictionPolicy", "/scaleSetEvictionPolicy", carried, Form::plain, R"("Delete")"},
                {"/spotMaxPrice", "/spotMaxPrice", carried, Form::plain, "-1"},
                {"/fipsEnabled", "/enableFIPS", carried, Form::plain, "false"},
                {"/hostEncryptionEnabled", "/enableEncryptionAtHost", carried, Form::plain, "false"},
                {"/nodePublicIpEnabled", "/enableNodePublicIP", carried, Form::plain, "false"},
                {"/ultraSsdEnabled", "/enableUltraSSD", carried, Form::plain, "false"},
                {"/kubeletDiskType", "/kubeletDiskType", carried, Form::plain, R"("OS")"},
                {"/gpuInstance", "/gpuInstanceProfile", carried},
                {"/gpuDriver", "/gpuProfile/driver", carried, Form::plain, R"("Install")"},
                {"/proximityPlacementGroupId", "/proximityPlacementGroupID", carried},
                {"/capacityReservationGroupId", "/capacityReservationGroupID", carried},
                {"/mode", "/mode", inPlace, Form::plain, R"("User")"},
                {"/tags", "/tags", inPlace, Form::map},
                {"/scaleDownMode", "/scaleDownMode", inPlace, Form::plain, R"("Delete")"},
                {"/upgradeSettings/maxSurge", "/upgradeSettings/maxSurge", inPlace},
                {"/upgradeSettings/drainTimeoutInMinutes", "/upgradeSettings/drainTimeoutInMinutes", inPlace},
                {"/upgradeSettings/nodeSoakDurationInMinutes", "/upgradeSettings/nodeSoakDurationInMinutes",
                 inPlace},
                {"", "/upgradeSettings/maxUnavailable", ignored, Form::plain, R"("0")"},
                {"", "/workloadRuntime", ignored, Form::plain, R"("OCIContainer")"},
                {"", "/securityProfile/enableVTPM", ignored, Form::plain, "false"},
                {"", "/securityProfile/enableSecureBoot", ignored, Form::plain, "false"},
                {"", "/securityProfile/sshAccess", ignored, Form::plain, R"("LocalUser")"}}));
  return all;
}

// "key=value:Effect".
Taint taintOf(const std::string& text) {
  const size_t colon = std::min(text.rfind(':'), text.size());
  const size_t equals = std::min(text.find('='), colon);
  const auto between = [&](size_t from, size_t to) {
    return from < to ? text.substr(from + 1, to - from - 1) : "";
  };
  return {text.substr(0, equals), between(equals, colon), between(colon, text.size())};
}

bool isMarkTag(const std::string& name) {
  return absl::StartsWithIgnoreCase(name, std::string(markTagPrefix));
}

void writeOurs(const std::string& logicalName, const PoolMarks& marks, Json& properties) {
  Labels tags = JsonView(properties)["tags"].textMap();
  std::erase_if(tags, [](const auto& tag) { return isMarkTag(tag.first); });
  for (const auto& [key, value] : marks.toLabels())
    tags[std::string(markTagPrefix) + key.substr(markPrefix.size())] = value;
  properties["tags"] = tags;
  if (!logicalName.empty()) properties["nodeLabels"][keys::pool] = logicalName;
}

void writeBounds(const std::optional<Bounds>& bounds, Json& properties) {
  properties["enableAutoScaling"] = bounds.has_value();
  putAt(properties, "/minCount", bounds ? Json(bounds->least) : Json());
  putAt(properties, "/maxCount", bounds ? Json(bounds->most) : Json());
}

PoolState stateOf(const std::string& state) {
  if (state == "Succeeded") return PoolState::running;
  if (state == "Deleting") return PoolState::deleting;
  return state == "Failed" || state == "Canceled" ? PoolState::failed : PoolState::busy;
}

void respell(Fields& fields, const Fields& declared) {
  for (auto& [key, value] : fields) {
    if (absl::EqualsIgnoreCase(value, valueOf(declared, key))) value = valueOf(declared, key);
  }
}

}  // namespace

Taint spotTaint() {
  return {priorityLabel, "spot", "NoSchedule"};
}

bool isSpot(const MachineTemplate& machines) {
  return lowerCase(valueOf(machines.openFields, "/priority")) == R"("spot")";
}

bool isSystem(const Fields& liveFields) {
  return fieldValue(liveFields, "/mode") == "System";
}

BlockFields fieldsOfBlock(JsonView block) {
  Json spelt = block.isObject() ? block.json() : Json::object();
  // Azure's word for its default.
  if (block["osDiskSizeGb"].count() == 0) spelt.erase("osDiskSizeGb");
  return fieldsInBlock(rules(), spelt);
}

Result<Pool> poolOf(JsonView agentPool, const Fields& declared) {
  const JsonView properties = agentPool["properties"];
  Pool pool{.id = agentPool["name"].text(),
            .name = agentPool["name"].text(),
            .state = stateOf(properties["provisioningState"].text()),
            .problem = oneLine(properties.at("/status/provisioningError/message").text()),
            .size = properties["count"].count()};
  if (properties["powerState"]["code"].text() == "Stopped") pool.problem = "it is stopped";
  pool.nodeLabels = {{poolLabel, pool.name}};

  Json settings = properties.json();
  Labels labels = properties["nodeLabels"].textMap();
  for (const auto& [name, value] : properties["tags"].textMap()) {
    if (isMarkTag(name))
      labels[std::string(markPrefix) + lowerCase(name.substr(markTagPrefix.size()))] = value;
    if (isMarkTag(name) || name.starts_with("aks-managed-")) settings["tags"].erase(name);
  }
  SNP_TRY(readLabelsInto(pool, std::move(labels)));
  readFields(rules(), settings, pool);
  readUndeclarableFields(rules(), settings, pool);
  for (Fields* fields : {&pool.machines.fields, &pool.machines.openFields, &pool.implied.openFields})
    respell(*fields, declared);
  if (properties["enableAutoScaling"].flag())
    pool.liveFields =
        withBounds(pool.liveFields, Bounds{properties["minCount"].count(), properties["maxCount"].count()});

  for (const auto& text : properties["nodeTaints"].texts()) pool.machines.taints.push_back(taintOf(text));
  std::ranges::sort(pool.machines.taints);
  if (isSpot(pool.machines)) {
    std::erase(pool.machines.taints, spotTaint());
    pool.machines.labels.erase(priorityLabel);
    pool.implied.taints = {spotTaint()};
    pool.implied.labels = {{priorityLabel, "spot"}};
  }
  // A snapshot would pin the Kubernetes version.
  if (isSet(member(properties, "creationData"))) pool.otherSettings.insert("snapshot");
  if (const std::string& type = properties["type"].text(); !type.empty() && type != "VirtualMachineScaleSets")
    pool.otherSettings.insert("type " + type);
  return pool;
}

Json propertiesOfNew(const PoolSpec& spec, const PoolMarks& marks) {
  Json properties = {{"type", "VirtualMachineScaleSets"},
                     {"mode", "User"},
                     {"count", spec.size},
                     {"nodeLabels", spec.machines.labels}};
  properties.update(objectOf(rules(), spec));
  if (isSpot(spec.machines)) {
    // AKS gives a regular pool one, and refuses it for Spot.
    putAt(properties, "/upgradeSettings/maxSurge", nullptr);
  } else {
    for (const char* key : {"scaleSetEvictionPolicy", "spotMaxPrice"}) properties.erase(key);
  }
  for (const Taint& taint : spec.machines.taints)
    properties["nodeTaints"].push_back(fmt::format("{}={}:{}", taint.key, taint.value, taint.effect));
  writeOurs(spec.logicalName, marks, properties);
  writeBounds(boundsIn(spec.liveFields), properties);
  return properties;
}

Json propertiesToward(const Json& properties, const Pool& found, const Pool& target) {
  Json wanted = properties;
  writeFields(rules(), found.liveFields, target.liveFields, wanted);
  // An absent map would keep the tags.
  if (properties.contains("tags") && !wanted.contains("tags")) wanted["tags"] = Json::object();
  if (target.marks != found.marks || target.logicalName != found.logicalName)
    writeOurs(target.logicalName, target.marks, wanted);
  if (boundsIn(target.liveFields) != boundsIn(found.liveFields))
    writeBounds(boundsIn(target.liveFields), wanted);
  if (target.size != found.size) wanted["count"] = target.size;
  if (wanted == properties) return nullptr;
  for (const auto& pointer : unwritable()) putAt(wanted, pointer, nullptr);
  return wanted;
}

}  // namespace snp::aks
