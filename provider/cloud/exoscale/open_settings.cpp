#include "cloud/exoscale/open_settings.h"

#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace snp::exoscale {
namespace {

constexpr const char* subnetsField = "/vpc/subnetIds";
constexpr const char* templateField = "/templateId";

struct Setting {
  const char* inBlock;
  const char* inApi;
  const char* usual = "null";  // as JSON
};

constexpr std::array settings = {
    Setting{"/ipForwarding", "/ip-forwarding", "false"},
    Setting{"/nvidiaDraDriver", "/nvidia-dra-driver", "false"},
    Setting{"/kubeletMaxPods", "/kubelet-max-pods", "110"},
    Setting{"/cpuManager/policy", "/cpu-manager/policy", R"("none")"},
    Setting{"/cpuManager/policyOptions", "/cpu-manager/policy-options"},
    Setting{"/cpuManager/reconcilePeriod", "/cpu-manager/reconcile-period", R"("10s")"},
    Setting{"/kubeReserved/cpu", "/kube-reserved/cpu"},
    Setting{"/kubeReserved/memory", "/kube-reserved/memory"},
    Setting{"/kubeReserved/ephemeralStorage", "/kube-reserved/ephemeral-storage"},
    Setting{"/systemReserved/cpu", "/system-reserved/cpu"},
    Setting{"/systemReserved/memory", "/system-reserved/memory"},
    Setting{"/systemReserved/ephemeralStorage", "/system-reserved/ephemeral-storage"},
    Setting{"/vpc/id", "/vpc/id"},
    Setting{templateField, "/template/id"},
};

void put(Fields& fields, const Setting& setting, JsonView value) {
  if (value.dump() == setting.usual) return;
  const bool isId = std::string_view(setting.inApi).ends_with("/id");
  setField(fields, setting.inBlock,
           value.isArray() ? Json(asSet(value.texts()))
           : isId          ? Json(lowerCase(value.text()))
                           : value.json());
}

}  // namespace

Fields openFieldsOfBlock(JsonView block) {
  Fields fields;
  for (const Setting& setting : settings) put(fields, setting, block.at(setting.inBlock));
  auto subnets = block.at(subnetsField).texts();
  for (auto& id : subnets) id = lowerCase(id);
  setField(fields, subnetsField, asSet(std::move(subnets)));
  return fields;
}

Fields openFieldsOfNodepool(JsonView nodepool) {
  Fields fields;
  for (const Setting& setting : settings) put(fields, setting, nodepool.at(setting.inApi));
  if (nodepool["template-selection"].text() != "pinned") fields.erase(templateField);
  std::vector<std::string> subnets;
  for (const JsonView subnet : nodepool["vpc"]["subnets"].items()) subnets.push_back(subnet["id"].text());
  setField(fields, subnetsField, asSet(std::move(subnets)));
  return fields;
}

Names defaultsSpelledIn(JsonView block) {
  Names keys;
  for (const Setting& setting : settings) {
    const JsonView value = block.at(setting.inBlock);
    if (value.present() && value.dump() == setting.usual) keys.insert(setting.inBlock);
  }
  return keys;
}

Json openSettingsOf(const MachineTemplate& machines) {
  Fields all = machines.openFields;
  all.insert(machines.fields.begin(), machines.fields.end());
  Json body = Json::object();
  for (const Setting& setting : settings) {
    const Json::json_pointer pointer(setting.inApi);
    const bool isNested = !pointer.parent_pointer().empty();
    if (all.contains(setting.inBlock)) {
      body[pointer] = fieldValue(all, setting.inBlock);
    } else if (!isNested) {
      body[pointer] = Json::parse(setting.usual);
    } else {
      body.emplace(pointer.parent_pointer().back(), nullptr);
    }
  }
  for (const Json& id : fieldValue(all, subnetsField)) body["vpc"]["subnets"].push_back({{"id", id}});
  // The API has no way to unpin one.
  if (body["template"].is_null()) body.erase("template");
  return body;
}

}  // namespace snp::exoscale
