#include "cloud/eks/nodegroup.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/fields.h"
#include "cloud/taints.h"
#include "model/keys.h"
#include "net/printable.h"

namespace snp::eks {
namespace {

constexpr const char* defaultType = "t3.medium";
constexpr std::string_view tagPrefix = "/tags/";
constexpr const char* leastField = "/scalingConfig/minSize";
constexpr const char* mostField = "/scalingConfig/maxSize";

void setUnlessDefault(Fields& fields, const std::string& key, const Json& value, const Json& usual) {
  if (value != usual) setField(fields, key, value);
}

void setNumber(Fields& fields, const std::string& key, int value, int usual) {
  if (value != 0 && value != usual) fields[key] = std::to_string(value);
}

// The fields under `prefix`, as the object that they spell.
Json objectUnder(const Fields& fields, std::string_view prefix) {
  Json object = Json::object();
  for (const auto& field : fields) {
    if (!field.first.starts_with(prefix)) continue;
    object[absl::StrReplaceAll(field.first.substr(prefix.size()), {{"~1", "/"}, {"~0", "~"}})] =
        fieldValue(fields, field.first);
  }
  return object;
}

std::vector<std::string> stringsIn(const Fields& fields, const std::string& key) {
  return JsonView(fieldValue(fields, key)).texts();
}

int numberIn(const Fields& fields, const char* key, int fallback) {
  return static_cast<int>(parseInteger(valueOf(fields, key)).value_or(fallback));
}

Json scalingOf(const Fields& liveFields, int size) {
  return {{"minSize", std::min(numberIn(liveFields, leastField, size), size)},
          {"maxSize", std::max({numberIn(liveFields, mostField, size), size, 1})}};
}

// The block spells three fields as the native resource does, and the rest as the API does.
Json asBlock(const Json& nodegroup) {
  Json block = nodegroup;
  block["subnetIds"] = member(nodegroup, "subnets");
  block["nodeRoleArn"] = member(nodegroup, "nodeRole");
  const Json& access = member(nodegroup, "remoteAccess");
  block["remoteAccess"] = {{"ec2SshKey", member(access, "ec2SshKey")},
                           {"sourceSecurityGroupIds", member(access, "sourceSecurityGroups")}};
  return block;
}

PoolState stateOf(const std::string& status) {
  if (status == "ACTIVE" || status == "DEGRADED") return PoolState::running;
  if (status == "DELETING" || status == "DELETE_FAILED") return PoolState::deleting;
  return status == "CREATE_FAILED" ? PoolState::failed : PoolState::busy;
}

std::string problemOf(JsonView nodegroup) {
  std::vector<std::string> issues;
  for (const JsonView issue : nodegroup["health"]["issues"].items()) {
    const auto ids = issue["resourceIds"].texts();
    issues.push_back(fmt::format("{}: {}{}", issue["code"].text(), issue["message"].text(),
                                 ids.empty() ? "" : " [" + listSome(ids) + "]"));
  }
  return withoutLineBreaks(listSome(issues));
}

// Those that no block can declare, as far as they are set.
Names otherSettingsOf(JsonView nodegroup) {
  static const Names known = {"nodegroupName",
                              "nodegroupArn",
                              "clusterName",
                              "version",
                              "releaseVersion",
                              "createdAt",
                              "modifiedAt",
                              "status",
                              "capacityType",
                              "scalingConfig",
                              "instanceTypes",
                              "subnets",
                              "remoteAccess",
                              "amiType",
                              "nodeRole",
                              "labels",
                              "taints",
                              "resources",
                              "diskSize",
                              "health",
                              "launchTemplate",
                              "tags",
                              "updateConfig.maxUnavailable",
                              "updateConfig.maxUnavailablePercentage",
                              "nodeRepairConfig.enabled"};
  Names others;
  const auto note = [&](const std::string& name, const Json& value) {
    if (!known.contains(name) && isSet(value) && value != "DEFAULT") others.insert(name);
  };
  for (const auto& key : nodegroup.keys()) {
    if (key != "updateConfig" && key != "nodeRepairConfig") {
      note(key, member(nodegroup, key));
      continue;
    }
    for (const auto& inner : nodegroup[key].keys())
      note(fmt::format("{}.{}", key, inner), member(nodegroup[key], inner));
  }
  return others;
}

// Its two fields exclude each other, so one that is new pushes the other out.
Json updateConfigOf(const Fields& before, const Fields& after) {
  Json config = objectUnder(after, "/updateConfig/");
  if (config.size() > 1) {
    config.erase(before.contains("/updateConfig/maxUnavailable") ? "maxUnavailable"
                                                                 : "maxUnavailablePercentage");
  }
  return config.empty() ? Json{{"maxUnavailable", 1}} : config;
}

}  // namespace

Declared Declared::by(JsonView block) {
  Declared declared{{}, block["instanceTypes"].texts()};
  if (!block.contains("nodeRoleArn")) return declared;  // only a location
  const BlockFields all = fieldsOfBlock(block);
  declared.hasOwnDiskSize = all.fields.contains("/diskSize");
  for (const char* key : {"/amiType", "/releaseVersion", "/launchTemplate/id", "/launchTemplate/name"}) {
    if (!all.openFields.contains(key)) declared.hiddenFields.insert(key);
  }
  return declared;
}

BlockFields fieldsOfBlock(JsonView block) {
  BlockFields all;
  Fields& fields = all.fields;
  setField(fields, "/nodeRoleArn", member(block, "nodeRoleArn"));
  setField(fields, "/subnetIds", asSet(block["subnetIds"].texts()));
  setUnlessDefault(fields, "/instanceTypes", asSet(block["instanceTypes"].texts()),
                   Json::array({defaultType}));
  setUnlessDefault(fields, "/capacityType", member(block, "capacityType"), "ON_DEMAND");
  setNumber(fields, "/diskSize", block["diskSize"].count(),
            block["amiType"].text().starts_with("WINDOWS") ? 50 : 20);
  const Json& access = member(block, "remoteAccess");
  setField(fields, "/remoteAccess/ec2SshKey", member(access, "ec2SshKey"));
  setField(fields, "/remoteAccess/sourceSecurityGroupIds",
           asSet(JsonView(access)["sourceSecurityGroupIds"].texts()));
  const Json& launch = member(block, "launchTemplate");
  setField(fields, "/launchTemplate/version", member(launch, "version"));

  setField(all.openFields, "/launchTemplate/id", member(launch, "id"));
  setField(all.openFields, "/launchTemplate/name", member(launch, "name"));
  setField(all.openFields, "/amiType", member(block, "amiType"));
  setField(all.openFields, "/releaseVersion", member(block, "releaseVersion"));

  for (const auto& [key, value] : block["tags"].textMap()) {
    if (PoolMarks::ownsLabel(key) || key.starts_with("aws:")) continue;
    all.liveFields[std::string(tagPrefix) + absl::StrReplaceAll(key, {{"~", "~0"}, {"/", "~1"}})] =
        jsonText(value);
  }
  const JsonView update = block["updateConfig"];
  setNumber(all.liveFields, "/updateConfig/maxUnavailable", update["maxUnavailable"].count(), 1);
  setNumber(all.liveFields, "/updateConfig/maxUnavailablePercentage",
            update["maxUnavailablePercentage"].count(), 0);
  setField(all.liveFields, "/nodeRepairConfig/enabled", block["nodeRepairConfig"]["enabled"].flag());
  return all;
}

Fields fieldsOfBounds(int least, int most) {
  return {{leastField, std::to_string(least)}, {mostField, std::to_string(std::max(most, 1))}};
}

std::vector<std::string> instanceTypesIn(const MachineTemplate& machines) {
  const bool usual =
      !machines.fields.contains("/instanceTypes") && !machines.fields.contains("/launchTemplate/version");
  return usual ? std::vector<std::string>{defaultType} : stringsIn(machines.fields, "/instanceTypes");
}

std::vector<std::string> subnetsIn(const MachineTemplate& machines) {
  return stringsIn(machines.fields, "/subnetIds");
}

Result<Pool> poolOf(const std::string& clusterName, JsonView nodegroup, const Declared& declared) {
  const JsonView scaling = nodegroup["scalingConfig"];
  Pool pool;
  pool.name = nodegroup["nodegroupName"].text();
  pool.id = clusterName + ":" + pool.name;
  pool.state = stateOf(nodegroup["status"].text());
  pool.problem = problemOf(nodegroup);
  pool.size = scaling["desiredSize"].count();
  pool.nodeLabels = {{nodegroupLabel, pool.name}};
  const auto groups = nodegroup["resources"]["autoScalingGroups"].items();
  pool.outputs = {{arnOutput, nodegroup["nodegroupArn"].text()},
                  {scalingGroupOutput, groups.empty() ? "" : groups.front()["name"].text()}};

  Labels labels = nodegroup["labels"].textMap();
  std::erase_if(labels, [](const auto& label) {
    return PoolMarks::ownsLabel(label.first) && label.first != keys::pool;
  });
  for (const auto& tag : nodegroup["tags"].textMap()) {
    if (PoolMarks::ownsLabel(tag.first)) labels.insert(tag);
  }
  SNP_TRY(readLabelsInto(pool, std::move(labels)));
  pool.machines.taints = taintsIn(nodegroup["taints"]);

  BlockFields all = fieldsOfBlock(asBlock(nodegroup.json()));
  // A program that leaves out amiType does not know that its size is the default of a Windows group.
  if (declared.hasOwnDiskSize) setNumber(all.fields, "/diskSize", nodegroup["diskSize"].count(), 0);
  // Any image but EKS's default is shown, so that a new group gets one of the same family.
  const std::string& image = nodegroup["amiType"].text();
  const bool chosenImage = image != "CUSTOM" && image != "AL2023_x86_64_STANDARD" && image != "AL2_x86_64";
  std::erase_if(all.openFields, [&](const auto& field) {
    return declared.hiddenFields.contains(field.first) && !(field.first == "/amiType" && chosenImage);
  });
  pool.otherSettings = otherSettingsOf(nodegroup);
  if (!declared.namesImage() && image.starts_with("AL2_")) pool.otherSettings.insert("amiType " + image);
  pool.machines.fields = std::move(all.fields);
  pool.machines.openFields = std::move(all.openFields);
  pool.liveFields = std::move(all.liveFields);
  pool.liveFields.merge(fieldsOfBounds(scaling["minSize"].count(), scaling["maxSize"].count()));
  return pool;
}

Labels tagsOf(const Fields& liveFields, const PoolMarks& marks) {
  return labelsInCloud(JsonView(objectUnder(liveFields, tagPrefix)).textMap(), "", marks);
}

Json creationOf(const PoolSpec& spec, const PoolMarks& marks, const Declared& declared) {
  Fields fields = spec.machines.fields;
  fields.insert(spec.machines.openFields.begin(), spec.machines.openFields.end());
  Json body = {{"nodegroupName", spec.name},
               {"nodeRole", fieldValue(fields, "/nodeRoleArn")},
               {"subnets", subnetsIn(spec.machines)},
               {"scalingConfig", scalingOf(spec.liveFields, spec.size)},
               {"labels", labelsInCloud(spec.machines.labels, spec.logicalName, {})},
               {"tags", tagsOf(spec.liveFields, marks)},
               {"updateConfig", updateConfigOf({}, spec.liveFields)}};
  body["scalingConfig"]["desiredSize"] = spec.size;
  const auto put = [](Json& object, const char* key, const Json& value) {
    if (!value.empty()) object[key] = value;
  };
  for (const char* key : {"amiType", "capacityType", "diskSize", "releaseVersion"}) {
    put(body, key, fieldValue(fields, std::string("/") + key));
  }
  std::vector<std::string> types = instanceTypesIn(spec.machines);
  std::ranges::stable_sort(
      types, {}, [&](const std::string& type) { return std::ranges::find(declared.typeOrder, type); });
  put(body, "instanceTypes", types);

  Json launch = objectUnder(fields, "/launchTemplate/");
  if (launch.contains("id")) launch.erase("name");
  put(body, "launchTemplate", launch);
  Json access;
  put(access, "ec2SshKey", fieldValue(fields, "/remoteAccess/ec2SshKey"));
  put(access, "sourceSecurityGroups", fieldValue(fields, "/remoteAccess/sourceSecurityGroupIds"));
  put(body, "remoteAccess", access);
  put(body, "nodeRepairConfig", objectUnder(spec.liveFields, "/nodeRepairConfig/"));
  put(body, "taints", listOf(spec.machines.taints, EffectSpelling::upperCase));
  return body;
}

Json configChangeOf(const Pool& present, const Pool& wanted, int size) {
  const auto differs = [&](std::string_view prefix) {
    return objectUnder(present.liveFields, prefix) != objectUnder(wanted.liveFields, prefix);
  };
  Json body = Json::object();
  if (wanted.logicalName != present.logicalName) {
    body["labels"]["addOrUpdateLabels"][keys::pool] = wanted.logicalName;
  }
  const Json scaling = scalingOf(wanted.liveFields, size);
  if (differs("/scalingConfig/") && scaling != scalingOf(present.liveFields, size))
    body["scalingConfig"] = scaling;
  if (differs("/updateConfig/")) body["updateConfig"] = updateConfigOf(present.liveFields, wanted.liveFields);
  if (differs("/nodeRepairConfig/")) {
    body["nodeRepairConfig"]["enabled"] = wanted.liveFields.contains("/nodeRepairConfig/enabled");
  }
  return body;
}

}  // namespace snp::eks
