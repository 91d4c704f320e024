#include "cloud/scaleway/pool.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/autoscaling.h"
#include "cloud/field_rules.h"
#include "cloud/fields.h"
#include "cloud/taints.h"
#include "net/retry.h"

namespace snp::scaleway {
namespace {

using Form = FieldRule::Form;

constexpr auto carried = FieldRule::Change::carried;
constexpr auto inPlace = FieldRule::Change::carriedInPlace;
constexpr int64_t gigabyte = 1'000'000'000;

// Scaleway would apply tags, kubelet arguments and a security group to running nodes, with no drain.
const FieldRules& rules() {
  static const FieldRules all = ignoring(
      {"/id", "/region", "/cluster_id", "/created_at", "/updated_at", "/name", "/status", "/version",
       "/autoscaling", "/size", "/min_size", "/max_size", "/labels", "/taints", "/error_message",
       "/new_images_enabled"},
      {{"/instanceType", "/node_type"},
       {"/zone", "/zone", carried},
       {"/containerRuntime", "/container_runtime", carried, Form::plain, R"("containerd")"},
       {"/placementGroupId", "/placement_group_id", carried},
       {"/securityGroupId", "/security_group_id", carried},
       {"/rootVolumeType", "/root_volume_type", carried},
       {"/rootVolumeSizeInGb", "/root_volume_size", carried},
       {"/publicIpDisabled", "/public_ip_disabled", carried, Form::plain, "false"},
       {"/kubeletArgs", "/kubelet_args", carried, Form::map},
       {"/tags", "/tags", carried, Form::set},
       {"/autohealing", "/autohealing", inPlace, Form::plain, "false"},
       {"/upgradePolicy/maxSurge", "/upgrade_policy/max_surge", inPlace, Form::plain, "0"},
       {"/upgradePolicy/maxUnavailable", "/upgrade_policy/max_unavailable", inPlace, Form::plain, "1"}});
  return all;
}

// A pool that is scaling takes writes, and stays so for as long as a node fails to join.
PoolState stateOf(const std::string& status) {
  if (status == "deleting" || status == "deleted") return PoolState::deleting;
  return status == "upgrading" || status == "locked" ? PoolState::busy : PoolState::running;
}

// With no autoscaler the bounds mean nothing, but they may still have to hold the size.
Json sizesOf(const std::optional<Bounds>& bounds, int size) {
  return {{"autoscaling", bounds.has_value()},
          {"min_size", bounds ? bounds->least : 0},
          {"max_size", bounds ? bounds->most : std::max(size, 1)}};
}

}  // namespace

std::string withoutLocality(const std::string& id) {
  return lowerCase(id.substr(id.find('/') + 1));
}

std::string canonicalType(const std::string& name) {
  std::string type = lowerCase(name);
  std::ranges::replace(type, '-', '_');
  return type;
}

BlockFields fieldsOfBlock(JsonView block) {
  Json spelt = block.isObject() ? block.json() : Json::object();
  spelt["instanceType"] = canonicalType(block["instanceType"].text());
  for (const char* key : {"placementGroupId", "securityGroupId"})
    spelt[key] = withoutLocality(block[key].text());
  if (spelt["rootVolumeType"] == "default_volume_type") spelt.erase("rootVolumeType");
  return fieldsInBlock(rules(), spelt);
}

Result<Pool> poolOf(JsonView object) {
  Pool pool{.id = object["id"].text(),
            .name = object["name"].text(),
            .state = stateOf(object["status"].text()),
            .problem = oneLine(object["error_message"].text()),
            .size = object["size"].count()};
  pool.nodeLabels = {{poolLabel, pool.name}};
  SNP_TRY(readLabelsInto(pool, object["labels"].textMap()));
  pool.machines.taints = taintsIn(object["taints"]);
  Json settings = object.json();
  settings["node_type"] = canonicalType(object["node_type"].text());
  if (const auto bytes = object["root_volume_size"].wholeNumber())
    settings["root_volume_size"] = *bytes / gigabyte;
  readFields(rules(), settings, pool);
  readUndeclarableFields(rules(), settings, pool);
  if (object["autoscaling"].flag())
    pool.liveFields =
        withBounds(pool.liveFields, Bounds{object["min_size"].count(), object["max_size"].count()});
  return pool;
}

Json creationOf(const PoolSpec& spec, const PoolMarks& marks) {
  Json body = objectOf(rules(), spec);
  body.update(sizesOf(boundsIn(spec.liveFields), spec.size));
  body.update({{"name", spec.name},
               {"size", spec.size},
               {"labels", labelsInCloud(spec.machines.labels, spec.logicalName, marks)}});
  putAt(body, "/taints", listOf(spec.machines.taints));
  if (const auto gigabytes = JsonView(body)["root_volume_size"].wholeNumber())
    body["root_volume_size"] = *gigabytes * gigabyte;
  return body;
}

Json patchToward(const Json& object, const Pool& found, const Pool& target) {
  Json wanted = object;
  writeFields(rules(), found.liveFields, target.liveFields, wanted);
  const auto bounds = boundsIn(target.liveFields);
  wanted.update(sizesOf(bounds, std::max(target.size, JsonView(object)["max_size"].count())));
  wanted["size"] = target.size;
  Json patch = Json::object();
  for (const auto& [key, value] : wanted.items()) {
    if (value != member(object, key)) patch[key] = value;
  }
  return patch;
}

}  // namespace snp::scaleway
