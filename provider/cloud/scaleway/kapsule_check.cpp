// The part of Kapsule that tells beforehand what Scaleway would refuse.
#include <algorithm>

#include "base/text.h"
#include "cloud/cloud_findings.h"
#include "cloud/fields.h"
#include "cloud/names.h"
#include "cloud/rest/allowance.h"
#include "cloud/scaleway/kapsule.h"
#include "cloud/scaleway/pool.h"
#include "model/keys.h"

namespace snp::scaleway {
namespace {

constexpr int mostInPlacementGroup = 20;

std::string typeOf(const PoolSpec& spec) {
  return textIn(spec.machines.fields, "/instanceType");
}

std::optional<Finding> checkPlacementGroup(const PoolSpec& spec, const ExtraCapacity& extra,
                                           const std::vector<Pool>& all) {
  const std::string group = textIn(spec.machines.openFields, "/placementGroupId");
  if (group.empty()) return std::nullopt;
  const auto membersAmong = [&](const std::vector<Pool>& pools) {
    int count = 0;
    for (const Pool& pool : pools)
      count += textIn(pool.machines.openFields, "/placementGroupId") == group ? pool.size : 0;
    return count;
  };
  return rest::checkAllowance(codes::limitQuota,
                              {"the places in placement group " + group, mostInPlacementGroup,
                               membersAmong(all), 1, membersAmong(predecessorsAmong(all, spec))},
                              spec, extra);
}

}  // namespace

std::string Kapsule::zoneOf(const PoolSpec& spec) const {
  const std::string zone = textIn(spec.machines.openFields, "/zone");
  return zone.empty() ? options_.region + "-1" : zone;
}

Result<Json> Kapsule::serverTypes(const std::string& zone, const std::string& path) {
  Json types = Json::object();
  for (int page = 1;; ++page) {
    const auto reply = api().askIfAble(
        {"list the server types", fmt::format("{}/instance/v1/zones/{}/products/{}?per_page=100&page={}",
                                              options_.endpoint, urlEscape(zone), path, page)});
    if (failedWith(reply, ErrorKind::cancelled)) return fail(reply.error());
    // A part of the list would call a good type unknown.
    if (!reply || reply->is_null()) return Json::object();
    const size_t known = types.size();
    for (const auto& [name, type] : member(*reply, "servers").items()) {
      if (!type.is_object()) continue;
      types[canonicalType(name)] = type;
      types[canonicalType(name)]["name"] = name;
    }
    if (types.size() == known) return types;
  }
}

Findings Kapsule::checkAutoUpgrade(const PoolSpec& spec, JsonView cluster) const {
  if (!cluster["auto_upgrade"]["enabled"].flag()) return {};
  return {{codes::autoUpgrade, "pool " + spec.name,
           "the cluster's auto-upgrade will drain and replace its nodes by itself",
           "Turn auto_upgrade off on the cluster, and keep its upgrade_pools false."}};
}

Result<Findings> Kapsule::checkNewMachines(const PoolSpec& spec, const ExtraCapacity& extra,
                                           const Json& /*cluster*/, const std::vector<Pool>& pools) {
  const std::string subject = "pool " + spec.name;
  const std::string zone = zoneOf(spec);
  SNP_LET(types, serverTypes(zone, "servers"));
  SNP_LET(stock, serverTypes(zone, "servers/availability"));
  const JsonView type = JsonView(types)[typeOf(spec)];
  Findings findings;
  if (!types.empty() && !type.isObject() && !typeOf(spec).empty()) {
    findings.push_back(
        {codes::instanceTypeUnknown, subject,
         fmt::format(R"(Scaleway has no type "{}" in {})", typeOf(spec), zone),
         fmt::format("The nearest: {}.", join(nearestNames(typeOf(spec), JsonView(types).keys()), ", ")),
         "scaleway.instanceType"});
  } else if (JsonView(stock)[typeOf(spec)]["availability"].text() == "shortage") {
    findings.push_back({codes::instanceTypeZone, subject,
                        fmt::format("{} is out of stock in {}", typeOf(spec), zone),
                        "Try later, or choose another type or zone.", "scaleway.instanceType"});
  }
  const bool hasLocalVolume = textIn(spec.machines.openFields, "/rootVolumeType") == "l_ssd";
  if (hasLocalVolume && type.at("/per_volume_constraint/l_ssd/max_size").integer(-1) == 0) {
    findings.push_back({codes::settingsNotCarried, subject,
                        fmt::format("its root volumes are local, and {} has no local storage", typeOf(spec)),
                        "Set scaleway.rootVolumeType to sbs_5k.", "scaleway.rootVolumeType"});
  }
  if (auto full = checkPlacementGroup(spec, extra, pools)) findings.push_back(std::move(*full));
  for (const Pool& old : extra.extraPools > 0 ? predecessorsAmong(pools, spec) : std::vector<Pool>{}) {
    for (const std::string key : {"securityGroupId", "placementGroupId"}) {
      const std::string id = textIn(spec.machines.openFields, "/" + key);
      if (id.empty() || id != textIn(old.machines.openFields, "/" + key) ||
          textIn(old.machines.openFields, "/zone") == zone)
        continue;
      findings.push_back({codes::settingsNotCarried, subject,
                          fmt::format("its {} belongs to the old pool's zone", key),
                          fmt::format("Set scaleway.{} to a group in {}.", key, zone), "scaleway." + key});
    }
    const auto data =
        api().ask({rest::about("list the user data of", old.name), urlOf(old.id) + "/user-data"});
    if (!data && !failedWith(data, ErrorKind::notFound)) return fail(data.error());
    if (!data || member(*data, "user_data").empty()) continue;
    findings.push_back({codes::settingsNotCarried, "pool " + old.name, "a new pool will lack its user data",
                        "Keep the native resource, and protect it with a NodePoolGuard."});
  }
  return findings;
}

Result<NodeForecast> Kapsule::forecast(const PoolSpec& spec) {
  NodeForecast forecast{.perPoolLabels = {poolLabel, idLabel}, .zones = {zoneOf(spec)}};
  SNP_LET(types, serverTypes(zoneOf(spec), "servers"));
  if (const auto pods = parseInteger(textIn(spec.machines.openFields, "/kubeletArgs/maxPods")))
    forecast.capacity["pods"] = *pods;
  const JsonView type = JsonView(types)[typeOf(spec)];
  if (!type.isObject()) return forecast;
  forecast.capacity.insert({{"cpu", type["ncpus"].integer() * 1000},
                            {"memory", type["ram"].integer()},
                            {"nvidia.com/gpu", type["gpu"].integer()}});
  forecast.labels = {{keys::instanceType, type["name"].text()},
                     {"kubernetes.io/arch", type["arch"].text() == "arm64" ? "arm64" : "amd64"}};
  return forecast;
}

}  // namespace snp::scaleway
