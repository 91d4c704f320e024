#include "cloud/exoscale/nodepool.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/exoscale/open_settings.h"

namespace snp::exoscale {
namespace {

constexpr const char* defaultPrefix = "pool";
constexpr Duration defaultMinAge = 2min;

struct IdList {
  const char* input;
  const char* api;
};
constexpr std::array<IdList, 3> idLists = {{{"securityGroupIds", "security-groups"},
                                            {"antiAffinityGroupIds", "anti-affinity-groups"},
                                            {"privateNetworkIds", "private-networks"}}};

Json canonicalImageGc(JsonView settings) {
  Json canonical = Json::object();
  const int high = settings["highThreshold"].count(defaultHighThreshold);
  const int low = settings["lowThreshold"].count(defaultLowThreshold);
  if (high != defaultHighThreshold) canonical["highThreshold"] = high;
  if (low != defaultLowThreshold) canonical["lowThreshold"] = low;
  const std::string& age = settings["minAge"].text();
  const auto duration = parseDuration(age);
  if (!age.empty() && duration != defaultMinAge)
    canonical["minAge"] = duration ? formatDuration(*duration) : age;
  return canonical;
}

std::vector<std::string> idsOf(JsonView nodepool, const char* key) {
  std::vector<std::string> ids;
  for (const JsonView reference : nodepool[key].items()) ids.push_back(reference["id"].text());
  return asSet(std::move(ids));
}

Json referenceTo(const std::string& id) {
  return id.empty() ? Json() : Json{{"id", id}};
}

Json referencesTo(const std::vector<std::string>& ids) {
  Json references = Json::array();
  for (const auto& id : ids) references.push_back(referenceTo(id));
  return references;
}

// Observed pools go through the block's form, so that both sides are made canonical by the same code.
Json blockOf(JsonView nodepool, const std::string& typeName, const std::string& hiddenGroup) {
  const Json& gc = member(nodepool, "kubelet-image-gc");
  const auto addons = nodepool["addons"].texts();
  Json block = {{"instanceType", typeName},
                {"description", member(nodepool, "description")},
                {"diskSize", member(nodepool, "disk-size")},
                {"instancePrefix", member(nodepool, "instance-prefix")},
                {"deployTargetId", member(member(nodepool, "deploy-target"), "id")},
                {"ipv6", nodepool["public-ip-assignment"].text() == "dual"},
                {"storageLvm", std::ranges::count(addons, "storage-lvm") > 0},
                {"nvidiaMigProfile", member(member(nodepool, "nvidia-mig-profiles"), migModelOf(typeName))}};
  block["kubeletImageGc"] = {{"highThreshold", member(gc, "high-threshold")},
                             {"lowThreshold", member(gc, "low-threshold")},
                             {"minAge", member(gc, "min-age")}};
  for (const auto& list : idLists) {
    auto ids = idsOf(nodepool, list.api);
    std::erase(ids, hiddenGroup);
    block[list.input] = ids;
  }
  return block;
}

std::string textOr(const Json& value, const std::string& fallback) {
  return value.is_string() ? value.get<std::string>() : fallback;
}

// Every field that the API can change but for labels and the type. Null means that there is none.
Json settingsOf(const std::string& name, const MachineTemplate& machines, const Fields& liveFields) {
  const auto field = [&](const char* key) { return fieldValue(machines.fields, key); };
  const Json gc = field("/kubeletImageGc");
  Json body = {{"name", name},
               {"description", textOr(fieldValue(liveFields, "/description"), "")},
               {"disk-size", field("/diskSize").is_null() ? Json(defaultDiskSize) : field("/diskSize")},
               {"instance-prefix", textOr(field("/instancePrefix"), defaultPrefix)},
               {"deploy-target", referenceTo(textOr(field("/deployTargetId"), ""))},
               {"public-ip-assignment", machines.fields.contains("/ipv6") ? "dual" : "inet4"},
               {"nvidia-mig-profiles", nullptr},
               {"taints", Json::object()}};
  body["kubelet-image-gc"] = {{"high-threshold", JsonView(gc)["highThreshold"].count(defaultHighThreshold)},
                              {"low-threshold", JsonView(gc)["lowThreshold"].count(defaultLowThreshold)},
                              {"min-age", textOr(member(gc, "minAge"), formatDuration(defaultMinAge))}};
  if (const Json profile = field("/nvidiaMigProfile"); !profile.is_null()) {
    body["nvidia-mig-profiles"][migModelOf(typeNameIn(machines.fields))] = profile;
  }
  for (const auto& list : idLists)
    body[list.api] = referencesTo(idsIn(machines.fields, std::string("/") + list.input));
  for (const auto& taint : machines.taints)
    body["taints"][taint.key] = {{"value", taint.value}, {"effect", taint.effect}};
  body.update(openSettingsOf(machines));
  return body;
}

// Whether the API keeps a field that an update leaves out is not documented, so all are sent again.
Json asItIs(JsonView nodepool) {
  Json body = {{"labels", Json::object()}};
  for (const char* key :
       {"name", "description", "disk-size", "instance-prefix", "public-ip-assignment", "labels", "taints",
        "kubelet-image-gc", "kubelet-max-pods", "nvidia-mig-profiles", "ip-forwarding", "nvidia-dra-driver",
        "cpu-manager", "kube-reserved", "system-reserved"}) {
    if (!member(nodepool, key).is_null()) body[key] = member(nodepool, key);
  }
  for (const char* key : {"instance-type", "deploy-target"}) {
    if (const std::string& id = nodepool[key]["id"].text(); !id.empty()) body[key] = referenceTo(id);
  }
  for (const auto& list : idLists) body[list.api] = referencesTo(idsOf(nodepool, list.api));
  if (const JsonView vpc = nodepool["vpc"]; vpc["id"].present())
    body["vpc"] = {{"id", vpc["id"].text()}, {"subnets", referencesTo(idsOf(vpc, "subnets"))}};
  return body;
}

// What the API has gained since this was written.
Names unknownSettingsOf(JsonView nodepool) {
  static const Json known = settingsOf("", {}, {});
  static const Names described = {"id",
                                  "state",
                                  "size",
                                  "version",
                                  "labels",
                                  "addons",
                                  "created-at",
                                  "template",
                                  "template-selection",
                                  "instance-type",
                                  "instance-pool"};
  Names unknown;
  for (const auto& key : nodepool.keys()) {
    if (!known.contains(key) && !described.contains(key) && isSet(member(nodepool, key))) unknown.insert(key);
  }
  for (const auto& addon : nodepool["addons"].texts()) {
    if (addon != "storage-lvm") unknown.insert("addon " + addon);
  }
  return unknown;
}

}  // namespace

std::string canonicalTypeName(const std::string& name) {
  const std::string lower = lowerCase(trim(name));
  return lower.empty() || lower.find('.') != std::string::npos ? lower : "standard." + lower;
}

std::string migModelOf(const std::string& typeName) {
  static const Labels models = {
      {"gpua30", "a30.24gb"}, {"gpurtx6000pro", "rtxpro6000.96gb"}, {"gpub300", "b300.269gb"}};
  return valueOf(models, typeName.substr(0, typeName.find('.')));
}

JsonView imageGcOf(JsonView block) {
  const auto list = block["kubeletImageGcs"].items();
  return list.empty() ? block["kubeletImageGc"] : list.front();
}

BlockFields fieldsOfBlock(JsonView block) {
  BlockFields result;
  Fields& fields = result.fields;
  setField(result.liveFields, "/description", block["description"].text());
  setField(fields, "/instanceType", canonicalTypeName(block["instanceType"].text()));
  if (const int size = block["diskSize"].count(defaultDiskSize); size != defaultDiskSize)
    setField(fields, "/diskSize", size);
  if (const auto& prefix = block["instancePrefix"].text(); prefix != defaultPrefix)
    setField(fields, "/instancePrefix", prefix);
  for (const auto& list : idLists) {
    auto ids = block[list.input].texts();
    for (auto& id : ids) id = lowerCase(id);
    setField(fields, std::string("/") + list.input, asSet(std::move(ids)));
  }
  setField(fields, "/deployTargetId", lowerCase(block["deployTargetId"].text()));
  setField(fields, "/ipv6", block["ipv6"].flag());
  setField(fields, "/storageLvm", block["storageLvm"].flag());
  setField(fields, "/kubeletImageGc", canonicalImageGc(imageGcOf(block)));
  setField(fields, "/nvidiaMigProfile", block["nvidiaMigProfile"].text());
  result.openFields = openFieldsOfBlock(block);
  return result;
}

Fields fieldsOfMachine(const std::string& typeName, std::optional<int64_t> diskSize) {
  Fields fields;
  setField(fields, "/instanceType", typeName);
  if (diskSize) fields["/diskSize"] = *diskSize == defaultDiskSize ? "" : std::to_string(*diskSize);
  return fields;
}

std::string typeNameIn(const Fields& fields) {
  return textOr(fieldValue(fields, "/instanceType"), "");
}

std::vector<std::string> idsIn(const Fields& fields, const std::string& key) {
  std::vector<std::string> ids;
  for (const auto& id : fieldValue(fields, key)) ids.push_back(textOr(id, ""));
  return ids;
}

PoolState stateOf(JsonView nodepool) {
  const std::string& state = nodepool["state"].text();
  // A degraded pool will not come free by waiting, and may be the very one to replace.
  if (state == "running" || state == "degraded") return PoolState::running;
  if (state == "deleting") return PoolState::deleting;
  return state == "error" ? PoolState::failed : PoolState::busy;
}

Result<Pool> poolOf(JsonView nodepool, const std::string& typeName, const std::string& hiddenGroup) {
  Pool pool;
  pool.id = nodepool["id"].text();
  pool.name = nodepool["name"].text();
  pool.state = stateOf(nodepool);
  if (const auto& state = nodepool["state"].text(); state == "error" || state == "degraded") {
    pool.problem = fmt::format("Exoscale gives its state as \"{}\"", state);
  }
  pool.size = nodepool["size"].count();
  SNP_TRY(readLabelsInto(pool, nodepool["labels"].textMap()));
  if (const Json& taints = member(nodepool, "taints"); taints.is_object()) {
    for (const auto& [key, taint] : taints.get_ref<const Json::object_t&>()) {
      pool.machines.taints.push_back(
          {key, JsonView(taint)["value"].text(), JsonView(taint)["effect"].text()});
    }
  }
  BlockFields fields = fieldsOfBlock(blockOf(nodepool, typeName, hiddenGroup));
  pool.machines.fields = std::move(fields.fields);
  pool.liveFields = std::move(fields.liveFields);
  pool.machines.openFields = openFieldsOfNodepool(nodepool);
  pool.otherSettings = unknownSettingsOf(nodepool);
  pool.nodeLabels = {{nodepoolLabel, pool.id}};
  pool.outputs = {{"instancePoolId", nodepool["instance-pool"]["id"].text()},
                  {"templateId", nodepool["template"]["id"].text()}};
  return pool;
}

std::string creationBody(const PoolSpec& spec, const PoolMarks& marks, const std::string& typeId) {
  Json body = settingsOf(spec.name, spec.machines, spec.liveFields);
  const Json unset = openSettingsOf({});
  std::erase_if(body.get_ref<Json::object_t&>(), [&](const auto& entry) {
    return !isSet(entry.second) || entry.second == member(unset, entry.first);
  });
  if (!spec.machines.fields.contains("/kubeletImageGc")) body.erase("kubelet-image-gc");
  if (spec.machines.fields.contains("/storageLvm")) body["addons"] = Json::array({"storage-lvm"});
  body["size"] = spec.size;
  body["instance-type"] = referenceTo(typeId);
  body["labels"] = labelsInCloud(spec.machines.labels, spec.logicalName, marks);
  return jsonText(body);
}

std::string updateBody(JsonView nodepool, const Pool& present, const Pool& wanted, const std::string& typeId,
                       const std::string& defaultGroup) {
  const Json actual = asItIs(nodepool);
  const Json before = settingsOf(present.name, present.machines, present.liveFields);
  const Json after = settingsOf(wanted.name, wanted.machines, wanted.liveFields);
  Json body = actual;
  for (const auto& [key, value] : after.get_ref<const Json::object_t&>()) {
    if (value != member(before, key)) body[key] = value;
  }
  if (!typeId.empty()) body["instance-type"] = referenceTo(typeId);
  if (std::ranges::count(idsOf(nodepool, "security-groups"), defaultGroup) > 0) {
    auto groups = idsOf(body, "security-groups");
    groups.push_back(defaultGroup);
    body["security-groups"] = referencesTo(asSet(std::move(groups)));
  }
  body["labels"] = withChanges(nodepool["labels"].textMap(),
                               labelsInCloud(present.machines.labels, present.logicalName, present.marks),
                               labelsInCloud(wanted.machines.labels, wanted.logicalName, wanted.marks));
  return body == actual ? "" : jsonText(body);
}

}  // namespace snp::exoscale
