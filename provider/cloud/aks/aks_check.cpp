// The part of Aks that tells beforehand what Azure would refuse.
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>

#include <algorithm>

#include "base/text.h"
#include "cloud/aks/agent_pool.h"
#include "cloud/aks/aks.h"
#include "cloud/cloud_findings.h"
#include "cloud/fields.h"
#include "cloud/names.h"
#include "cloud/rest/allowance.h"
#include "model/keys.h"

namespace snp::aks {
namespace {

constexpr size_t mostPools = 100;

std::string typeOf(const MachineTemplate& machines) {
  return textIn(machines.fields, "/instanceType");
}

std::vector<std::string> zonesOf(const MachineTemplate& machines) {
  return JsonView(fieldValue(machines.openFields, "/zones")).texts();
}

const std::string& capabilityOf(JsonView size, const char* name) {
  return size["capabilities"].itemWith("name", name)["value"].text();
}

int64_t coresOf(JsonView size) {
  return parseInteger(capabilityOf(size, "vCPUs")).value_or(0);
}

// The zones in which this subscription may use it. None: it may not at all.
std::optional<std::vector<std::string>> offeredZones(JsonView size) {
  std::vector<std::string> zones = size.at("/locationInfo/0/zones").texts();
  for (const JsonView restriction : size["restrictions"].items()) {
    if (restriction["type"].text() == "Location") return std::nullopt;
    for (const auto& zone : restriction["restrictionInfo"]["zones"].texts()) std::erase(zones, zone);
  }
  return asSet(zones);
}

Findings checkSize(const PoolSpec& spec, JsonView sizes, const std::string& region) {
  const std::string type = typeOf(spec.machines);
  const std::string subject = "pool " + spec.name;
  const JsonView size = sizes[lowerCase(type)];
  if (type.empty() || sizes.json().empty()) return {};
  if (!size.isObject()) {
    std::vector<std::string> nearest = nearestNames(lowerCase(type), sizes.keys());
    for (auto& name : nearest) name = sizes[name]["name"].text();
    return {{codes::instanceTypeUnknown, subject,
             fmt::format(R"(Azure has no VM size "{}" in {})", type, region),
             fmt::format("The nearest: {}.", join(nearest, ", ")), "aks.instanceType"}};
  }
  const auto zones = offeredZones(size);
  if (!zones || !std::ranges::includes(*zones, zonesOf(spec.machines))) {
    const std::string where = zones && !zones->empty() ? "only in the zones " + join(*zones, ", ")
                              : zones                  ? "in no zone"
                                                       : "nowhere";
    return {{codes::instanceTypeZone, subject,
             fmt::format("in {}, the subscription may use {} {}", region, type, where),
             "Choose another size or other zones, or ask Azure for access.", "aks.instanceType"}};
  }
  if (textIn(spec.machines.openFields, "/osDiskType") == "Ephemeral" &&
      capabilityOf(size, "EphemeralOSDiskSupported") == "False") {
    return {{codes::settingsNotCarried, subject,
             fmt::format("its OS disks are ephemeral, and {} has no room for one", type),
             "Set aks.osDiskType to Managed, or choose a size with a local disk.", "aks.osDiskType"}};
  }
  return {};
}

bool hasOtherSystemPool(const std::vector<Pool>& all, const Names& ids) {
  return std::ranges::any_of(all, [&](const Pool& pool) {
    return isSystem(pool.liveFields) && pool.state != PoolState::deleting && !ids.contains(pool.id);
  });
}

Findings checkPools(const PoolSpec& spec, const ExtraCapacity& extra, const std::vector<Pool>& old,
                    const std::vector<Pool>& all) {
  const std::string subject = "pool " + spec.name;
  Findings findings;
  Names oldIds;
  for (const Pool& pool : old) oldIds.insert(pool.id);
  if (!isSystem(spec.liveFields) && hasOtherSystemPool(all, {}) && !hasOtherSystemPool(all, oldIds)) {
    findings.push_back({codes::poolRequired, subject,
                        "it is the cluster's only system pool, and the new one would be a user pool",
                        "Set aks.mode to System, or add another system pool first.", "aks.mode"});
  }
  if (isSystem(spec.liveFields) && extra.extraMachines == 0) {
    findings.push_back({codes::limitEmptyPool, subject, "AKS cannot create a system pool with no node",
                        "Raise size or rollout.maxSurge.", "size"});
  }
  if (all.size() >= mostPools) {
    findings.push_back({codes::limitPools, subject,
                        fmt::format("the cluster has {} pools, which is all that AKS allows", all.size()),
                        "Delete a pool that is not needed.", "name"});
  }
  return findings;
}

// How many addresses of that subnet one node takes.
int64_t addressesIn(const std::string& subnet, const MachineTemplate& machines, JsonView network) {
  const int64_t pods = JsonView(fieldValue(machines.openFields, "/maxPods")).integer(30);
  const bool podsShareIt = network["networkPlugin"].text() == "azure" &&
                           lowerCase(network["networkPluginMode"].text()) != "overlay" &&
                           !machines.openFields.contains("/podSubnetId");
  if (!absl::EqualsIgnoreCase(textIn(machines.openFields, "/vnetSubnetId"), subnet)) return 0;
  return podsShareIt ? pods + 1 : 1;
}

}  // namespace

Result<std::vector<Json>> Aks::listIfAble(const std::string& name, const std::string& path,
                                          const Query& query) {
  std::vector<std::string> segments = split(path, '/');
  for (auto& segment : segments) segment = urlEscape(segment);
  auto listed = list({name, endpoint_ + join(segments, "/") + queryString(query)});
  return listed || failedWith(listed, ErrorKind::cancelled) ? listed : std::vector<Json>{};
}

Result<const Json*> Aks::vmSizes(const std::string& region) {
  const std::lock_guard lock(mutex_);
  if (vmSizes_.is_object()) return &vmSizes_;
  SNP_LET(skus,
          listIfAble("list the VM sizes",
                     fmt::format("/subscriptions/{}/providers/Microsoft.Compute/skus", cluster_.subscription),
                     {{"api-version", "2021-07-01"}, {"$filter", fmt::format("location eq '{}'", region)}}));
  vmSizes_ = Json::object();
  for (const JsonView sku : skus) {
    if (sku["resourceType"].text() == "virtualMachines") vmSizes_[lowerCase(sku["name"].text())] = sku.json();
  }
  return &vmSizes_;
}

Result<Findings> Aks::checkQuotas(const PoolSpec& spec, const ExtraCapacity& extra,
                                  const std::vector<Pool>& old, const std::string& region) {
  SNP_LET(sizes, vmSizes(region));
  SNP_LET(usages, listIfAble("read the quotas",
                             fmt::format("/subscriptions/{}/providers/Microsoft.Compute/locations/{}/usages",
                                         cluster_.subscription, region),
                             {{"api-version", "2024-07-01"}}));
  Findings findings;
  for (const JsonView usage : usages) {
    const std::string& quota = usage["name"]["value"].text();
    const auto shareOf = [&](const MachineTemplate& machines) -> int64_t {
      const JsonView size = JsonView(*sizes)[lowerCase(typeOf(machines))];
      const bool counts = isSpot(machines)
                              ? quota == "lowPriorityCores"
                              : quota == "cores" || absl::EqualsIgnoreCase(quota, size["family"].text());
      return counts ? coresOf(size) : 0;
    };
    rest::Allowance allowance{fmt::format("the quota {} in {}", quota, region), usage["limit"].integer(),
                              usage["currentValue"].integer(), shareOf(spec.machines)};
    for (const Pool& pool : old) allowance.usedByPredecessors += pool.size * shareOf(pool.machines);
    if (auto found = checkAllowance(codes::limitQuota, allowance, spec, extra))
      findings.push_back(std::move(*found));
  }
  return findings;
}

Result<Findings> Aks::checkSubnets(const PoolSpec& spec, const ExtraCapacity& extra,
                                   const std::vector<Pool>& old, JsonView cluster) {
  const std::string subnet = textIn(spec.machines.openFields, "/vnetSubnetId");
  const size_t end = lowerCase(subnet).find("/subnets/");
  if (!subnet.starts_with('/') || end == std::string::npos) return {};
  SNP_LET(usages, listIfAble("read the subnet's use", subnet.substr(0, end) + "/usages",
                             {{"api-version", "2024-05-01"}}));
  const auto usage = std::ranges::find_if(
      usages, [&](JsonView one) { return absl::EqualsIgnoreCase(one["id"].text(), subnet); });
  if (usage == usages.end()) return {};
  const JsonView network = cluster.at("/properties/networkProfile");
  rest::Allowance allowance{"the addresses of subnet " + subnet.substr(subnet.rfind('/') + 1),
                            JsonView(*usage)["limit"].integer(), JsonView(*usage)["currentValue"].integer(),
                            addressesIn(subnet, spec.machines, network)};
  for (const Pool& pool : old)
    allowance.usedByPredecessors += pool.size * addressesIn(subnet, pool.machines, network);
  const auto found = checkAllowance(codes::limitAddresses, allowance, spec, extra);
  return found ? Findings{*found} : Findings{};
}

Findings Aks::checkAutoUpgrade(const PoolSpec& spec, JsonView cluster) const {
  const JsonView profile = cluster.at("/properties/autoUpgradeProfile");
  const std::string channel = lowerCase(profile["upgradeChannel"].text());
  const std::string& imageChannel = profile["nodeOSUpgradeChannel"].text();
  std::vector<std::string> causes;
  if (!channel.empty() && channel != "none") causes.push_back("upgrade channel " + channel);
  if (imageChannel == "NodeImage" || imageChannel == "SecurityPatch")
    causes.push_back("node OS upgrade channel " + imageChannel);
  if (causes.empty()) return {};
  return {{codes::autoUpgrade, "pool " + spec.name,
           fmt::format("AKS will drain and replace its nodes by itself, under the cluster's {}",
                       join(causes, " and ")),
           "Set both of the cluster's channels to none, and renew the nodes by version and maxNodeAge."}};
}

Result<Findings> Aks::checkNewMachines(const PoolSpec& spec, const ExtraCapacity& extra, const Json& cluster,
                                       const std::vector<Pool>& pools) {
  const std::string& region = JsonView(cluster)["location"].text();
  const std::vector<Pool> old = predecessorsAmong(pools, spec);
  SNP_LET(sizes, vmSizes(region));
  Findings findings = checkSize(spec, *sizes, region);
  const auto add = [&](const Findings& more) { std::ranges::copy(more, std::back_inserter(findings)); };
  if (extra.extraPools > 0) add(checkPools(spec, extra, old, pools));
  SNP_TRY(checkQuotas(spec, extra, old, region).map(add));
  SNP_TRY(checkSubnets(spec, extra, old, cluster).map(add));
  return findings;
}

Result<Findings> Aks::checkDeletion(const Names& poolIds) {
  SNP_LET(all, pools());
  if (!hasOtherSystemPool(all, {}) || hasOtherSystemPool(all, poolIds)) return {};
  return Findings{
      {codes::poolRequired, "pool " + *poolIds.begin(),
       "it is the cluster's only system pool, which AKS does not delete",
       "Add another system pool first. If the cluster is to go too, remove this resource from the state."}};
}

Result<NodeForecast> Aks::forecast(const PoolSpec& spec) {
  SNP_LET(found, cluster());
  const std::string& region = JsonView(found)["location"].text();
  SNP_LET(sizes, vmSizes(region));
  const JsonView size = JsonView(*sizes)[lowerCase(typeOf(spec.machines))];
  const std::string os = lowerCase(textIn(spec.machines.openFields, "/osType"));
  NodeForecast forecast{
      .labels = {{keys::instanceType, typeOf(spec.machines)},
                 {"kubernetes.io/os", os.empty() ? "linux" : os},
                 {"kubernetes.azure.com/mode", isSystem(spec.liveFields) ? "system" : "user"}},
      .perPoolLabels = {poolLabel, "agentpool"}};
  for (const auto& zone : zonesOf(spec.machines))
    forecast.zones.push_back(fmt::format("{}-{}", region, zone));
  SNP_LET(all, pools());
  if (isSpot(spec.machines)) {
    forecast.labels[priorityLabel] = "spot";
    forecast.taints = {spotTaint()};
  } else if (std::ranges::any_of(predecessorsAmong(all, spec), isSpot, &Pool::machines)) {
    forecast.perPoolLabels.insert(priorityLabel);
  }
  if (const auto pods = JsonView(fieldValue(spec.machines.openFields, "/maxPods")).wholeNumber())
    forecast.capacity["pods"] = *pods;
  double gibibytes = 0;
  if (!absl::SimpleAtod(capabilityOf(size, "MemoryGB"), &gibibytes)) return forecast;
  forecast.capacity["cpu"] = coresOf(size) * 1000;
  forecast.capacity["memory"] = static_cast<int64_t>(gibibytes * 1024) << 20U;
  if (capabilityOf(size, "GPUs").empty()) forecast.capacity["nvidia.com/gpu"] = 0;
  forecast.labels["kubernetes.io/arch"] =
      capabilityOf(size, "CpuArchitectureType") == "Arm64" ? "arm64" : "amd64";
  return forecast;
}

}  // namespace snp::aks
