// The part of Gke that tells beforehand what Google would refuse.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/text.h"
#include "cloud/cloud_findings.h"
#include "cloud/field_rules.h"
#include "cloud/fields.h"
#include "cloud/gke/gke.h"
#include "cloud/gke/node_pool.h"
#include "cloud/rest/allowance.h"
#include "model/keys.h"

namespace snp::gke {
namespace {

constexpr size_t longestNameWithSuffix = 33;
constexpr const char* spotLabel = "cloud.google.com/gke-spot";

std::string typeOf(const MachineTemplate& machines) {
  return textIn(machines.fields, "/instanceType");
}

std::vector<std::string> zonesOf(const MachineTemplate& machines, JsonView cluster) {
  return zonesIn(machines).empty() ? asSet(cluster["locations"].texts()) : zonesIn(machines);
}

int64_t podLimitOf(const MachineTemplate& machines, JsonView cluster) {
  const auto ofCluster = parseInteger(cluster["defaultMaxPodsConstraint"]["maxPodsPerNode"].text());
  return JsonView(fieldValue(machines.openFields, "/maxPodsPerNode")).integer(ofCluster.value_or(110));
}

// Which of a region's quotas the machine's cores count against.
std::string quotaOf(const MachineTemplate& machines, JsonView quotas) {
  if (isSpot(machines) && quotas.itemWith("metric", "PREEMPTIBLE_CPUS")["limit"].integer() > 0)
    return "PREEMPTIBLE_CPUS";
  const std::string family = familyOf(machines);
  return family == "e2" || family == "n1" ? "CPUS" : absl::AsciiStrToUpper(family) + "_CPUS";
}

// Each node takes a block of twice its pod limit from the range.
Findings checkPodRange(const PoolSpec& spec, const ExtraCapacity& extra, const std::vector<Pool>& old,
                       JsonView cluster) {
  const auto rangeOf = [&](const MachineTemplate& machines) {
    const std::string named = textIn(machines.openFields, "/networkConfig/podRange");
    return named.empty() ? cluster["ipAllocationPolicy"]["clusterSecondaryRangeName"].text() : named;
  };
  const std::string range = rangeOf(spec.machines);
  const auto shareOf = [&](const MachineTemplate& machines) {
    return rangeOf(machines) == range
               ? static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * podLimitOf(machines, cluster))))
               : 0;
  };
  for (const JsonView nodePool : cluster["nodePools"].items()) {
    const JsonView network = nodePool["networkConfig"];
    const std::string& block = network["podIpv4CidrBlock"].text();
    const int64_t prefix = parseInteger(block.substr(block.find('/') + 1)).value_or(0);
    const Json& share = member(network, "podIpv4RangeUtilization");
    if (network["podRange"].text() != range || prefix < 1 || prefix > 32 || !share.is_number()) continue;
    const int64_t total = int64_t{1} << static_cast<unsigned>(32 - prefix);
    // The share is rounded, and what is in use is a number of whole blocks.
    const int64_t used = std::llround(share.get<double>() * static_cast<double>(total) / 16) * 16;
    rest::Allowance allowance{"the addresses of pod range " + range, total, used, shareOf(spec.machines)};
    for (const Pool& pool : old) allowance.usedByPredecessors += pool.size * shareOf(pool.machines);
    const auto found = checkAllowance(codes::limitAddresses, allowance, spec, extra);
    return found ? Findings{*found} : Findings{};
  }
  return {};
}

Findings checkNewPool(const PoolSpec& spec, const std::vector<Pool>& all) {
  const std::string subject = "pool " + spec.name;
  Findings findings;
  if (spec.name.size() > longestNameWithSuffix && std::ranges::count(all, spec.name, &Pool::name) > 0) {
    findings.push_back({codes::nameTooLong, subject,
                        "a second pool needs a suffix, and GKE allows 39 characters",
                        fmt::format("Use a name of at most {} characters.", longestNameWithSuffix), "name"});
  }
  const std::string family = familyOf(spec.machines);
  const std::string disk = textIn(spec.machines.openFields, "/nodeConfig/diskType");
  if (family.size() > 1 && family[1] >= '4' && family[1] <= '9' && disk.starts_with("pd-")) {
    findings.push_back({codes::settingsNotCarried, subject,
                        fmt::format("its disks are {}, and the {} series takes only Hyperdisk", disk, family),
                        "Set gke.nodeConfig.diskType to hyperdisk-balanced.", "gke.nodeConfig.diskType"});
  } else if ((family == "e2" || family == "n1") && disk.starts_with("hyperdisk-")) {
    findings.push_back({codes::settingsNotCarried, subject,
                        fmt::format("its disks are {}, which the {} series does not take", disk, family),
                        "Set gke.nodeConfig.diskType to pd-balanced.", "gke.nodeConfig.diskType"});
  }
  return findings;
}

}  // namespace

// Null if we may not ask. `notFound`: the zone has no such type.
Result<Json> Gke::machineType(const MachineTemplate& machines, const std::string& zone) {
  const std::string type = typeOf(machines);
  if (type.empty()) return Json();
  return api().askIfAble(
      {"read machine type " + type, zoneUrl(place_.project, zone) + "/machineTypes/" + urlEscape(type)});
}

Result<Findings> Gke::checkQuotas(const PoolSpec& spec, const ExtraCapacity& extra,
                                  const std::vector<Pool>& old, const std::string& zone) {
  const std::string region = zone.substr(0, zone.rfind('-'));
  const Json found =
      api()
          .askIfAble({"read the quotas", fmt::format("{}/projects/{}/regions/{}", endpoints_.compute,
                                                     urlEscape(place_.project), urlEscape(region))})
          .value_or(Json());
  const JsonView quotas = JsonView(found)["quotas"];
  const std::string metric = quotaOf(spec.machines, quotas);
  const JsonView quota = quotas.itemWith("metric", metric);
  if (!quota.isObject()) return {};
  const auto shareOf = [&](const MachineTemplate& machines) -> int64_t {
    if (quotaOf(machines, quotas) != metric) return 0;
    return JsonView(machineType(machines, zone).value_or(Json()))["guestCpus"].integer();
  };
  rest::Allowance allowance{fmt::format("the quota {} in {}", metric, region), quota["limit"].integer(),
                            quota["usage"].integer(), shareOf(spec.machines)};
  for (const Pool& pool : old) allowance.usedByPredecessors += pool.size * shareOf(pool.machines);
  const auto exceeded = checkAllowance(codes::limitQuota, allowance, spec, extra);
  return exceeded ? Findings{*exceeded} : Findings{};
}

Findings Gke::checkAutoUpgrade(const PoolSpec& spec, JsonView cluster) const {
  const std::string exclusion =
      std::string(undeclarableFields) + "/maintenancePolicy/exclusionUntilEndOfSupport/enabled";
  if (fieldValue(spec.liveFields, "/management/autoUpgrade") == false ||
      fieldValue(spec.machines.openFields, exclusion) == true)
    return {};
  const JsonView exclusions = cluster.at("/maintenancePolicy/window/maintenanceExclusions");
  for (const auto& name : exclusions.keys()) {
    const auto end = exclusions[name]["endTime"].time();
    const bool hasEnded = end && *end < now();
    if (exclusions[name]["maintenanceExclusionOptions"]["scope"].text() == "NO_MINOR_OR_NODE_UPGRADES" &&
        !hasEnded)
      return {};
  }
  const std::string& channel = cluster["releaseChannel"]["channel"].text();
  return {{codes::autoUpgrade, "pool " + spec.name,
           "GKE's auto-upgrade will drain and replace its nodes by itself",
           channel.empty() || channel == "UNSPECIFIED"
               ? "Set gke.management.autoUpgrade to false."
               : "In a release channel, give the cluster a maintenance exclusion with the scope "
                 "NO_MINOR_OR_NODE_UPGRADES."}};
}

Result<Findings> Gke::checkNewMachines(const PoolSpec& spec, const ExtraCapacity& extra, const Json& cluster,
                                       const std::vector<Pool>& pools) {
  Findings findings = extra.extraPools > 0 ? checkNewPool(spec, pools) : Findings{};
  const auto add = [&](const Findings& more) { std::ranges::copy(more, std::back_inserter(findings)); };
  const auto zones = zonesOf(spec.machines, cluster);
  std::vector<std::string> lacking;
  for (const auto& zone : zones) {
    if (failedWith(machineType(spec.machines, zone), ErrorKind::notFound)) lacking.push_back(zone);
  }
  if (!lacking.empty()) {
    const bool isUnknown = lacking == zones;
    findings.push_back(
        {isUnknown ? codes::instanceTypeUnknown : codes::instanceTypeZone, "pool " + spec.name,
         fmt::format(R"(Compute Engine has no machine type "{}" in {})", typeOf(spec.machines),
                     listSome(lacking)),
         "Choose one that `gcloud compute machine-types list` shows there, or set gke.nodeLocations.",
         "gke.instanceType"});
    return findings;
  }
  const std::vector<Pool> old = predecessorsAmong(pools, spec);
  if (!zones.empty()) SNP_TRY(checkQuotas(spec, extra, old, zones.front()).map(add));
  add(checkPodRange(spec, extra, old, cluster));
  return findings;
}

Result<NodeForecast> Gke::forecast(const PoolSpec& spec) {
  SNP_LET(found, cluster());
  SNP_LET(counts, machinesByZone(spec.logicalName, ""));
  SNP_LET(all, pools());
  NodeForecast forecast{.capacity = {{"pods", podLimitOf(spec.machines, found)}},
                        .labels = {{keys::instanceType, typeOf(spec.machines)},
                                   {"cloud.google.com/machine-family", familyOf(spec.machines)}},
                        .perPoolLabels = {poolLabel},
                        .zones = zonesOf(spec.machines, found),
                        .taints = taintsOfKind(spec.machines)};
  // As a new pool's remainder is dealt out.
  std::ranges::stable_sort(forecast.zones, std::greater<>(),
                           [&](const std::string& zone) { return counts[zone]; });
  if (fieldValue(spec.machines.openFields, "/nodeConfig/spot") == true) {
    forecast.labels[spotLabel] = "true";
  } else if (std::ranges::any_of(predecessorsAmong(all, spec), isSpot, &Pool::machines)) {
    forecast.perPoolLabels.insert(spotLabel);
  }
  if (std::ranges::count(forecast.taints, "nvidia.com/gpu", &Taint::key) == 0)
    forecast.capacity["nvidia.com/gpu"] = 0;
  // GKE keeps pods off GPUs only where they have other nodes.
  const bool hasOtherNodes = std::ranges::any_of(all, [](const Pool& pool) {
    return std::ranges::count(taintsOfKind(pool.machines), "nvidia.com/gpu", &Taint::key) == 0;
  });
  if (!hasOtherNodes)
    std::erase_if(forecast.taints, [](const Taint& taint) { return taint.key == "nvidia.com/gpu"; });

  const Json type =
      forecast.zones.empty() ? Json() : machineType(spec.machines, forecast.zones.front()).value_or(Json());
  if (type.is_null()) return forecast;
  forecast.capacity["cpu"] = JsonView(type)["guestCpus"].integer() * 1000;
  forecast.capacity["memory"] = JsonView(type)["memoryMb"].integer() << 20U;
  forecast.labels["kubernetes.io/arch"] =
      JsonView(type)["architecture"].text() == "ARM64" ? "arm64" : "amd64";
  return forecast;
}

}  // namespace snp::gke
