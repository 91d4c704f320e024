#include "cloud/gke/gke.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "cloud/fields.h"
#include "cloud/gke/node_pool.h"
#include "cloud/token_kubeconfig.h"
#include "net/retry.h"

namespace snp::gke {
namespace {

using rest::about;
using rest::Request;

std::optional<ErrorKind> kindOf(int status, JsonView body) {
  const JsonView error = body["error"];
  if (error["code"].count() != status) return std::nullopt;
  // The reason stands in `details` for GKE, and in `errors` for Compute Engine.
  const std::string text = lowerCase(error.dump());
  for (const char* phrase : {"cluster_already_has_operation", "incompatible operation", "currently operating",
                             "resourcenotready", "ratelimitexceeded"}) {
    if (absl::StrContains(text, phrase)) return ErrorKind::conflict;
  }
  if (status == 404) return ErrorKind::notFound;
  if (status == 409) return ErrorKind::conflict;
  return (status == 401 || status == 403) && !absl::StrContains(text, "quota") ? ErrorKind::denied
                                                                               : ErrorKind::invalid;
}

// The segment of a resource's URL after "/zones/", for instance.
std::string segmentAfter(const std::string& url, const std::string& collection) {
  const auto parts = split(url, '/');
  const auto found = std::ranges::find(parts, collection);
  return found == parts.end() || found + 1 == parts.end() ? "" : *(found + 1);
}

std::string failureOf(JsonView operation) {
  std::vector<std::string> causes = {operation["error"]["message"].text()};
  for (const JsonView error : operation["error"]["errors"].items()) causes.push_back(error["message"].text());
  std::erase(causes, "");
  return causes.empty() ? operation["statusMessage"].text() : listSome(causes);
}

}  // namespace

rest::Dialect dialect() {
  return {"Google Cloud", kindOf};
}

std::string Gke::locationUrl() const {
  return fmt::format("{}/projects/{}/locations/{}", endpoints_.container, urlEscape(place_.project),
                     urlEscape(place_.location));
}

std::string Gke::clusterUrl() const {
  return locationUrl() + "/clusters/" + urlEscape(place_.cluster);
}

std::string Gke::urlOf(const std::string& poolId) const {
  return clusterUrl() + "/nodePools/" + urlEscape(poolId);
}

std::string Gke::zoneUrl(const std::string& project, const std::string& zone) const {
  return fmt::format("{}/projects/{}/zones/{}", endpoints_.compute, urlEscape(project), urlEscape(zone));
}

std::string Gke::urlOf(const Group& group) const {
  return zoneUrl(group.project, group.zone) + "/instanceGroupManagers/" + urlEscape(group.name);
}

Result<Json> Gke::cluster() {
  return api().ask({"read GKE cluster " + place_.cluster, clusterUrl()});
}

Result<Version> Gke::controlPlaneVersion() {
  SNP_LET(found, cluster());
  if (const auto version = Version::parse(JsonView(found)["currentMasterVersion"].text())) return *version;
  return fail(ErrorKind::unavailable, "GKE cluster {} gives no readable version", place_.cluster);
}

Result<Secret> Gke::mintKubeconfig() {
  SNP_LET(found, cluster());
  SNP_LET(token, api().token());
  const JsonView access = JsonView(found)["controlPlaneEndpointsConfig"];
  const JsonView byAddress = access["ipEndpointsConfig"];
  const JsonView byName = access["dnsEndpointConfig"];
  const bool hasAddress = byAddress["enabled"].flag(!byAddress.isObject());
  const bool addressIsOpen = byAddress["enablePublicEndpoint"].flag(true) &&
                             !byAddress["authorizedNetworksConfig"]["enabled"].flag();
  // The name has a public certificate.
  if (!hasAddress || (byName["allowExternalTraffic"].flag() && !addressIsOpen))
    return tokenKubeconfig("https://" + byName["endpoint"].text(), "", token.value);
  const std::string& address = JsonView(found)["endpoint"].text();
  if (address.empty()) {
    return fail(ErrorKind::unavailable, "GKE cluster {} has no endpoint; its status is {}", place_.cluster,
                JsonView(found)["status"].text());
  }
  return tokenKubeconfig("https://" + address, JsonView(found)["masterAuth"]["clusterCaCertificate"].text(),
                         token.value);
}

// An empty list is an empty object, which any proxy could send. The cluster names itself, and holds its
// pools.
Result<std::vector<Json>> Gke::listObjects() {
  SNP_LET(found, cluster());
  if (JsonView(found)["name"].text() != place_.cluster)
    return fail(api().unexpectedReply({"read GKE cluster " + place_.cluster}));
  const Json& pools = member(found, "nodePools");
  return std::vector<Json>(pools.begin(), pools.end());
}

Result<Json> Gke::readObject(const std::string& poolId) {
  return api().ask({about("read", poolId), urlOf(poolId)});
}

std::vector<Gke::Group> Gke::groupsOf(JsonView nodePool) {
  std::vector<Group> groups;
  for (const auto& url : nodePool["instanceGroupUrls"].texts())
    groups.push_back(
        {segmentAfter(url, "projects"), segmentAfter(url, "zones"), url.substr(url.rfind('/') + 1)});
  std::ranges::sort(groups, {}, &Group::zone);
  return groups;
}

Result<std::vector<Gke::Group>> Gke::withSizes(JsonView nodePool) {
  std::vector<Group> groups = groupsOf(nodePool);
  for (Group& group : groups) {
    const auto found = api().ask({"read instance group " + group.name, urlOf(group)});
    // It is yet to be made, or has gone before its pool.
    if (failedWith(found, ErrorKind::notFound)) continue;
    if (!found) return fail(found.error());
    group.size = JsonView(*found)["targetSize"].count();
    group.baseName = JsonView(*found)["baseInstanceName"].text();
  }
  return groups;
}

Result<Pool> Gke::poolOf(const Json& object) {
  if (JsonView(object)["name"].text().empty() || JsonView(object)["status"].text().empty())
    return fail(api().unexpectedReply({"read a pool"}));
  SNP_LET(pool, gke::poolOf(object, declared_));
  SNP_LET(groups, withSizes(object));
  for (const Group& group : groups) pool.size += group.size;
  return std::move(pool);
}

Result<std::vector<Machine>> Gke::machines(const Pool& pool) {
  SNP_LET(nodePool, readObject(pool.id));
  std::vector<Machine> all;
  for (const Group& group : groupsOf(nodePool)) {
    Request request{about("list the machines of", pool.name), urlOf(group) + "/listManagedInstances", "POST"};
    for (Names tokens;;) {
      const auto page = api().ask(request);
      if (failedWith(page, ErrorKind::notFound) && JsonView(nodePool)["status"].text() != "RUNNING") break;
      if (!page) return fail(page.error());
      for (const JsonView instance : JsonView(*page)["managedInstances"].items()) {
        const std::string name = segmentAfter(instance["instance"].text(), "instances");
        if (name.empty()) return fail(api().unexpectedReply(request));
        all.push_back({.id = name,
                       .nodeName = name,
                       .leaving = instance["currentAction"].text() == "DELETING",
                       .providerId = fmt::format("gce://{}/{}/{}", group.project, group.zone, name)});
      }
      const std::string& next = JsonView(*page)["nextPageToken"].text();
      if (next.empty()) break;
      if (!tokens.insert(next).second) return fail(api().unexpectedReply(request));
      request.url = urlOf(group) + "/listManagedInstances" + queryString({{"pageToken", next}});
    }
  }
  return all;
}

Result<std::map<std::string, int>> Gke::machinesByZone(const std::string& logicalName,
                                                       const std::string& exceptPool) {
  SNP_LET(objects, listObjects());
  std::map<std::string, int> counts;
  for (const Json& object : objects) {
    SNP_LET(pool, gke::poolOf(object, declared_));
    if (pool.logicalName != logicalName || pool.id == exceptPool) continue;
    SNP_LET(groups, withSizes(object));
    for (const Group& group : groups) counts[group.zone] += group.size;
  }
  return counts;
}

// GKE counts for each zone, so a remainder comes afterwards.
// Where the GPUs come with the machine type, only their settings are carried over, such as the driver's.
Result<> Gke::nameOwnGpus(const MachineTemplate& machines, const std::string& zone, Json& nodePool) {
  const JsonView settings = JsonView(nodePool).at("/config/accelerators/0");
  if (!settings.isObject() || settings.contains("acceleratorType")) return {};
  SNP_LET(type, machineType(machines, zone));
  if (type.is_null())
    return fail(ErrorKind::denied,
                "cannot tell which GPUs the machine type has. Set gke.nodeConfig.guestAccelerator's type and "
                "count, or allow compute.machineTypes.get");
  const JsonView own = JsonView(type).at("/accelerators/0");
  if (!own.isObject()) {
    putAt(nodePool, "/config/accelerators", nullptr);
    return {};
  }
  nodePool["config"]["accelerators"][0].update(
      {{"acceleratorType", own["guestAcceleratorType"].text()},
       {"acceleratorCount", std::to_string(own["guestAcceleratorCount"].integer())}});
  return {};
}

Result<Request> Gke::creation(const PoolSpec& spec, const PoolMarks& marks) {
  SNP_LET(found, cluster());
  const auto zones =
      zonesIn(spec.machines).empty() ? JsonView(found)["locations"].texts() : zonesIn(spec.machines);
  Json nodePool = nodePoolOf(spec, marks);
  SNP_TRY(nameOwnGpus(spec.machines, zones.empty() ? "" : zones.front(), nodePool));
  nodePool["version"] = member(found, "currentMasterVersion");
  nodePool["initialNodeCount"] = spec.size / std::max(1, static_cast<int>(zones.size()));
  return Request{about("create", spec.name), clusterUrl() + "/nodePools", "POST",
                 jsonText({{"nodePool", nodePool}})};
}

// It names the machines to add, as the autoscaler does. To set a size would remove any that were added
// meanwhile.
Gke::NextRequest Gke::nextGrowth(const rest::Listed& found, int size) {
  // Such a pool may lack its groups.
  if (found.pool.state == PoolState::busy) return fail(ErrorKind::conflict, "it is busy");
  SNP_LET(elsewhere, machinesByZone(found.pool.logicalName, found.pool.id));
  SNP_LET(present, withSizes(found.object));
  if (present.empty())
    return fail(ErrorKind::failed, "pool {} has no instance group ({})", found.pool.name, found.pool.problem);
  std::vector<Group> wanted = present;
  for (const Group& group : present) size -= group.size;
  for (; size > 0; --size) {
    ++std::ranges::min_element(wanted, {}, [&](const Group& group) {
        return std::pair(group.size, -elsewhere[group.zone]);
      })->size;
  }
  const auto [grown, group] = std::ranges::mismatch(wanted, present, {}, &Group::size, &Group::size);
  if (grown == wanted.end()) return std::nullopt;
  // The names follow from the present ones, so that a request that is sent again adds nothing.
  SNP_LET(running, machines(found.pool));
  Names ids;
  for (const Machine& machine : running) ids.insert(machine.id);
  const std::string seed = join({ids.begin(), ids.end()}, " ");
  Json instances = Json::array();
  for (int number = group->size; number < grown->size; ++number) {
    const std::string suffix = shortHash(fmt::format("{} {} {}", seed, group->zone, number)).substr(0, 4);
    instances.push_back({{"name", fmt::format("{}-{}", group->baseName, suffix)}});
  }
  return Request{about("grow", found.pool.name), urlOf(*group) + "/createInstances", "POST",
                 jsonText({{"instances", instances}})};
}

Gke::NextRequest Gke::nextWrite(const rest::Listed& found, const Pool& target) {
  if (JsonView(found.object)["autoscaling"]["autoprovisioned"].flag())
    return fail(ErrorKind::blocked,
                "pool {} belongs to GKE's auto-provisioning, which may delete it. Make a pool beside it",
                target.name);
  const auto [action, body] = nextChange(found.object, found.pool, target);
  if (!body.is_null())
    return Request{about("update", target.name), urlOf(target.id) + action, action.empty() ? "PUT" : "POST",
                   jsonText(body)};
  return target.size > found.pool.size ? nextGrowth(found, target.size) : std::nullopt;
}

std::vector<Request> Gke::removals(const rest::Listed& found, const std::vector<Machine>& machines) {
  std::vector<Request> requests;
  for (const Group& group : groupsOf(found.object)) {
    Json instances = Json::array();
    for (const Machine& machine : machines) {
      if (machine.providerId.ends_with(fmt::format("/{}/{}", group.zone, machine.id)))
        instances.push_back(fmt::format("zones/{}/instances/{}", group.zone, machine.id));
    }
    if (instances.empty()) continue;
    requests.push_back({about("remove machines of", found.pool.name), urlOf(group) + "/deleteInstances",
                        "POST", jsonText({{"instances", instances}})});
  }
  return requests;
}

Request Gke::deletion(const rest::Listed& found, Intent /*intent*/) {
  return {about("delete", found.pool.name), urlOf(found.pool.id), "DELETE"};
}

Result<> Gke::awaitOperation(const Request& request, const HttpResponse& response) {
  Json operation = parseJson(response.body).value_or(Json());
  const std::string name = JsonView(operation)["name"].text();
  if (name.empty()) return fail(api().unexpectedReply(request));
  const size_t endOfZone = request.url.find("/instanceGroupManagers/");
  const std::string owner = endOfZone == std::string::npos ? locationUrl() : request.url.substr(0, endOfZone);
  SNP_TRY(poll("Google Cloud to " + request.name, [&]() -> Result<bool> {
    if (JsonView(operation)["status"].text() == "DONE") return true;
    auto now =
        api().ask({"follow the operation to " + request.name, owner + "/operations/" + urlEscape(name)});
    // The pool's state tells the end too.
    if (failedWith(now, ErrorKind::notFound)) return true;
    if (!now) return fail(now.error());
    operation = std::move(*now);
    return JsonView(operation)["status"].text() == "DONE";
  }));
  const std::string failure = failureOf(operation);
  if (failure.empty()) return {};
  return fail(ErrorKind::failed, "could not {}: Google Cloud's operation {} failed ({})", request.name, name,
              oneLine(failure));
}

}  // namespace snp::gke
