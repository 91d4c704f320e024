#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/exoscale/findings.h"
#include "cloud/exoscale/nodepool.h"
#include "cloud/exoscale/security_groups.h"
#include "cloud/exoscale/sks.h"
#include "cloud/fields.h"
#include "model/keys.h"

namespace snp::exoscale {
namespace {

constexpr int mostPools = 16;
constexpr int usualMaxPods = 110;
constexpr int mostInAntiAffinityGroup = 8;
constexpr const char* smallerSurge = "or use rollout.strategy: rolling with a smaller maxSurge.";

// Null where the API forbids or lacks the call: the write itself is still checked by the cloud.
Result<Json> askIfAble(Api& api, const Request& request) {
  auto reply = api.ask(request);
  if (reply || failedWith(reply, ErrorKind::unavailable) || failedWith(reply, ErrorKind::cancelled))
    return reply;
  return Json();
}

// Collects what the cloud would refuse of one step.
struct Checks {
  void block(FindingCode code, std::string cause, std::string wayOn, std::string input) {
    findings.push_back({code, "pool " + spec.name, std::move(cause), std::move(wayOn), std::move(input)});
  }

  Result<> checkType(InstanceTypes& types, const std::string& zone) {
    const std::string name = typeNameIn(spec.machines.fields);
    if (name.empty()) return {};  // not known yet
    SNP_LET(type, types.find(name));
    const auto refuse = [&](FindingCode code, const std::string& cause, const std::string& wayOn) {
      block(code, cause, wayOn, "exoscale.instanceType");
    };
    if (!type) {
      refuse(codes::instanceTypeUnknown, fmt::format("Exoscale has no instance type \"{}\"", name),
             types.suggestionFor(name));
    } else if (!type->offeredIn(zone)) {
      refuse(codes::instanceTypeZone,
             fmt::format("instance type {} is offered in {}, but not in {}", name, listSome(type->zones, 8),
                         zone),
             types.suggestionFor(name));
    } else if (!type->authorized) {
      refuse(codes::instanceTypeUnauthorized,
             fmt::format("the organization is not authorized to use instance type {}", name),
             "Ask Exoscale to enable it, or choose another. " + types.suggestionFor(name));
    } else if (name == "standard.micro" || name == "standard.tiny") {
      refuse(codes::instanceTypeTooSmall, fmt::format("instance type {} is too small for SKS", name),
             "Choose standard.small or larger.");
    }
    return {};
  }

  void checkNewPool(const std::vector<Pool>& pools) {
    if (std::ssize(pools) + extra.extraPools > mostPools) {
      block(
          codes::limitPools,
          fmt::format("the cluster has {} pools, and Exoscale allows {}", pools.size(), mostPools),
          "Delete a pool that is not needed. A change of an existing pool can use rollout.strategy: rolling.",
          "rollout.strategy");
    }
    if (spec.size == 0 && extra.extraMachines == 0) {
      block(codes::limitEmptyPool, "Exoscale cannot create a pool with no node",
            "Start with size 1, and lower it afterwards.", "size");
    }
  }

  void checkSamePool(const std::vector<Pool>& ours) {
    const auto lvmDiffers = [&](const Pool& pool) {
      return pool.machines.fields.contains("/storageLvm") != spec.machines.fields.contains("/storageLvm");
    };
    if (!ours.empty() && std::ranges::all_of(ours, lvmDiffers)) {
      block(codes::needsNewPool, "Exoscale cannot change storageLvm within a pool",
            "Use rollout.strategy: blueGreen, or put the value back.", "exoscale.storageLvm");
    }
    const auto isPinned = [](const Pool& pool) { return pool.machines.openFields.contains("/templateId"); };
    if (!ours.empty() && std::ranges::all_of(ours, isPinned) &&
        !spec.machines.openFields.contains("/templateId")) {
      block(codes::needsNewPool, "Exoscale cannot unpin a pool's template",
            "Use rollout.strategy: blueGreen, or put the value back.", "exoscale.templateId");
    }
  }

  void checkTemplate() {
    if (!spec.machines.openFields.contains("/templateId")) return;
    findings.push_back({codes::templatePinned, "pool " + spec.name,
                        "its template is pinned, so new nodes get that template's Kubernetes version",
                        "For an upgrade, set a template of the new version.", "exoscale.templateId"});
  }

  Result<> checkQuotas() {
    SNP_LET(reply, askIfAble(api, {"read the quotas", "/quota"}));
    const std::string type = typeNameIn(spec.machines.fields);
    for (const JsonView quota : JsonView(reply)["quotas"].items()) {
      const std::string& resource = quota["resource"].text();
      const bool applies =
          resource == "instance" || (resource.starts_with("gpu") && type.starts_with(resource + "."));
      const int64_t limit = quota["limit"].count(-1);
      const int64_t usage = quota["usage"].count();
      if (!applies || limit < 0 || usage + extra.extraMachines <= limit) continue;
      block(codes::limitQuota,
            fmt::format("it needs {}, but the organization already uses {} of its {} quota of {}",
                        counted(extra.extraMachines, "more machine"), usage, resource, limit),
            fmt::format("Ask Exoscale to raise the quota, {}", smallerSurge), "size");
    }
    return {};
  }

  Result<> checkAntiAffinityGroups() {
    for (const auto& id : idsIn(spec.machines.fields, "/antiAffinityGroupIds")) {
      SNP_LET(group,
              askIfAble(api, {"read anti-affinity group " + id, "/anti-affinity-group/" + urlEscape(id)}));
      const size_t members = JsonView(group)["instances"].items().size();
      if (static_cast<int64_t>(members) + extra.extraMachines <= mostInAntiAffinityGroup) continue;
      block(codes::limitAntiAffinity,
            fmt::format("it needs {} in anti-affinity group {}, which holds {} of at most {}",
                        counted(extra.extraMachines, "more machine"),
                        group.is_null() ? id : JsonView(group)["name"].text(), members,
                        mostInAntiAffinityGroup),
            fmt::format("Give the new machines a group of their own, {}", smallerSurge),
            "exoscale.antiAffinityGroupIds");
    }
    return {};
  }

  Api& api;
  const PoolSpec& spec;
  const ExtraCapacity& extra;
  Findings findings;
};

}  // namespace

Result<Findings> Sks::check(const PoolSpec& spec, const ExtraCapacity& extra) {
  SNP_LET(all, pools());
  std::vector<Pool> ours = predecessorsAmong(all, spec);
  const bool typeInUse = std::ranges::any_of(ours, [&](const Pool& pool) {
    return typeNameIn(pool.machines.fields) == typeNameIn(spec.machines.fields);
  });

  Checks checks{*api_, spec, extra};
  // A pool of a retired type can still shrink.
  if (!typeInUse || extra.extraMachines > 0) SNP_TRY(checks.checkType(types_, options_.zone));
  if (extra.extraPools > 0) {
    checks.checkNewPool(all);
  } else {
    std::erase_if(ours, [&](const Pool& pool) { return !pool.name.starts_with(spec.name); });
    checks.checkSamePool(ours);
  }
  if (extra.extraMachines > 0) {
    SNP_TRY(checks.checkQuotas());
    SNP_TRY(checks.checkAntiAffinityGroups());
    checks.checkTemplate();
  }
  SNP_LET(found, cluster());
  SNP_LET(unreachable, checkSecurityGroups(found, spec, ours, [&](const std::string& id) {
            return askIfAble(*api_, {"read security group " + id, "/security-group/" + urlEscape(id)});
          }));
  std::ranges::move(unreachable, std::back_inserter(checks.findings));
  return std::move(checks.findings);
}

Result<NodeForecast> Sks::forecast(const PoolSpec& spec) {
  NodeForecast forecast;
  forecast.perPoolLabels = {nodepoolLabel};
  SNP_LET(type, types_.find(typeNameIn(spec.machines.fields)));
  if (!type) return forecast;  // check() says why
  forecast.capacity = {{"cpu", type->cpus * 1000}, {"memory", type->memory}};
  std::erase_if(forecast.capacity, [](const auto& entry) { return entry.second <= 0; });
  forecast.capacity["pods"] =
      JsonView(fieldValue(spec.machines.openFields, "/kubeletMaxPods")).count(usualMaxPods);
  // MIG divides each card into a number of devices that only the node knows.
  if (!spec.machines.fields.contains("/nvidiaMigProfile")) forecast.capacity["nvidia.com/gpu"] = type->gpus;
  // As Exoscale's cloud controller spells it.
  const std::string label = type->name();
  forecast.labels = {{keys::instanceType, label}, {"beta.kubernetes.io/instance-type", label}};
  return forecast;
}

}  // namespace snp::exoscale
