#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "cloud/exoscale/nodepool.h"
#include "cloud/exoscale/sks.h"
#include "cloud/names.h"

namespace snp::exoscale {
namespace {

constexpr Duration kubeconfigLife = 1h;

Result<Json> listClusters(Api& api) {
  return api.list({"list the SKS clusters", "/sks-cluster"}, "sks-clusters");
}

bool whole(JsonView cluster, const std::string& id) {
  const auto wholePool = [](JsonView nodepool) {
    return !nodepool["id"].text().empty() && nodepool["size"].wholeNumber() &&
           !nodepool["instance-type"]["id"].text().empty();
  };
  const Json& nodepools = member(cluster, "nodepools");
  return cluster["id"].text() == id && nodepools.is_array() &&
         std::all_of(nodepools.begin(), nodepools.end(), wholePool);
}

const std::string& instancePoolOf(JsonView object) {
  return object["instance-pool"]["id"].text();
}

BalancerTarget targetOf(JsonView balancer, JsonView service, const std::string& poolId) {
  const JsonView check = service["healthcheck"];
  BalancerTarget target{balancer["name"].text() + "/" + service["name"].text(), balancer["ip"].text(),
                        poolId};
  for (const int port : {service["target-port"].count(), check["port"].count()}) {
    if (port > 0 && std::ranges::count(target.nodePorts, port) == 0) target.nodePorts.push_back(port);
  }
  const int probes = std::clamp(check["retries"].count(1), 0, 100) + 1;
  target.detection = 1s * check["interval"].count(10) * probes + 1s * check["timeout"].count(2);
  for (const JsonView status : service["healthcheck-status"].items()) {
    target.healthy[status["public-ip"].text()] = status["status"].text() == "success";
  }
  return target;
}

}  // namespace

const Json& nodepoolIn(JsonView cluster, const std::string& id) {
  static const Json none;
  for (const JsonView nodepool : cluster["nodepools"].items()) {
    if (nodepool["id"].text() == id) return nodepool.json();
  }
  return none;
}

Result<std::string> findCluster(Api& api, const std::string& zone, const std::string& name) {
  SNP_LET(clusters, listClusters(api));
  std::vector<std::string> names;
  std::vector<std::string> ids;
  for (const JsonView cluster : clusters) {
    names.push_back(cluster["name"].text());
    if (names.back() == name) ids.push_back(cluster["id"].text());
  }
  if (ids.size() == 1) return ids.front();
  if (!ids.empty()) {
    return fail(ErrorKind::invalid, "{} SKS clusters in {} are named \"{}\". Give one's id: {}", ids.size(),
                zone, name, listSome(ids));
  }
  return fail(ErrorKind::notFound, "no SKS cluster in {} is named \"{}\" for the credentials from {}{}", zone,
              name, api.credentials().source,
              names.empty() ? "" : ". The nearest: " + join(nearestNames(name, names), ", "));
}

Result<Caller> Sks::caller() {
  {
    const std::lock_guard lock(mutex_);
    if (caller_ && caller_->keyId == api_->credentials().key) return *caller_;
  }
  const auto organization = api_->ask({"read the organization", "/organization"});
  if (failedWith(organization, ErrorKind::unavailable) || failedWith(organization, ErrorKind::cancelled)) {
    return fail(organization.error());
  }
  const Credentials credentials = api_->credentials();
  const std::lock_guard lock(mutex_);
  caller_ = Caller{organization ? JsonView(*organization)["id"].text() : "", credentials.key,
                   credentials.configured};
  return *caller_;
}

Result<std::string> Sks::account() {
  SNP_LET(who, caller());
  return who.fingerprint();
}

Error Sks::explainMissingCluster() {
  // A gateway at a wrong URL can answer 404 in the API's own form, but cannot list clusters.
  const auto clusters = listClusters(*api_);
  if (!clusters && !failedWith(clusters, ErrorKind::denied)) return clusters.error();
  for (const auto& listed : clusters.value_or(Json::array())) {
    if (JsonView(listed)["id"].text() != options_.clusterId) continue;
    return {
        ErrorKind::unavailable,
        fmt::format("Exoscale lists SKS cluster {}, but answers 404 for it. Try again", options_.clusterId)};
  }
  const auto who = caller();
  if (!who) return who.error();
  const std::string missing = fmt::format("SKS cluster {} was not found in {} with the credentials from {}",
                                          options_.clusterId, options_.zone, api_->credentials().source);
  if (who->trustsNotFound(options_.recordedAccount)) return {ErrorKind::notFound, missing};
  if (options_.recordedAccount.empty()) {
    return {ErrorKind::denied, missing +
                                   ". Check exoscale.clusterId and exoscale.zone, and that these are the "
                                   "right account's credentials"};
  }
  if (who->knownToDifferFrom(options_.recordedAccount)) {
    return {ErrorKind::denied,
            missing +
                ", which belong to another organization than the one that made this pool. Use "
                "that organization's credentials, or remove the resource from the state"};
  }
  return {ErrorKind::denied,
          missing +
              ", which may be another organization's. If the cluster is really gone, set exoscaleKey "
              "and exoscaleSecret in the provider config, or remove the resource from the state"};
}

Result<bool> Sks::isListedWithNoPool() {
  SNP_LET(clusters, listClusters(*api_));
  const JsonView listed = JsonView(clusters).itemWith("id", options_.clusterId);
  return listed.isObject() && listed["nodepools"].items().empty();
}

Result<Json> Sks::cluster() {
  const Request request{"read SKS cluster " + options_.clusterId,
                        "/sks-cluster/" + urlEscape(options_.clusterId)};
  auto reply = api_->ask(request);
  if (failedWith(reply, ErrorKind::notFound)) return fail(explainMissingCluster());
  // A cluster with no pool may lack the key. A reply that lost it on the way must not read as that.
  if (reply && member(*reply, "nodepools").is_null() && JsonView(*reply)["version"].present()) {
    SNP_LET(hasNoPool, isListedWithNoPool());
    if (hasNoPool) (*reply)["nodepools"] = Json::array();
  }
  if (reply && !whole(*reply, options_.clusterId)) return fail(api_->unexpectedReply(request));
  return reply;
}

Result<Version> Sks::controlPlaneVersion() {
  SNP_LET(found, cluster());
  if (const auto version = Version::parse(JsonView(found)["version"].text())) return *version;
  return fail(ErrorKind::unavailable, "SKS cluster {} gives no readable version", options_.clusterId);
}

Result<Secret> Sks::mintKubeconfig() {
  const Json body = {
      {"user", "safenodepool"}, {"groups", options_.kubeconfigGroups}, {"ttl", kubeconfigLife / 1s}};
  const Request request{"get a kubeconfig for SKS cluster " + options_.clusterId,
                        "/sks-cluster-kubeconfig/" + urlEscape(options_.clusterId), "POST", jsonText(body)};
  const auto reply = api_->ask(request);
  if (failedWith(reply, ErrorKind::notFound)) {
    SNP_TRY(cluster());
    return fail(ErrorKind::unavailable, "{}", reply.error().message);
  }
  if (!reply) return fail(reply.error());
  auto text = fromBase64(JsonView(*reply)["kubeconfig"].text());
  if (!text || text->empty()) return fail(api_->unexpectedReply(request));
  return Secret(std::move(*text));
}

Result<Pool> Sks::poolIn(JsonView cluster, JsonView nodepool) {
  SNP_LET(typeName, types_.nameOf(nodepool["instance-type"]["id"].text()));
  const std::string& group = cluster["default-security-group-id"].text();
  SNP_LET(pool, poolOf(nodepool, typeName,
                       std::ranges::count(options_.listedSecurityGroups, group) > 0 ? "" : group));
  for (const auto& key : options_.spelledDefaults)
    pool.machines.fields.insert(pool.machines.openFields.extract(key));
  return std::move(pool);
}

Result<std::vector<Pool>> Sks::pools() {
  SNP_LET(found, cluster());
  std::vector<Pool> pools;
  for (const JsonView nodepool : JsonView(found)["nodepools"].items()) {
    SNP_LET(pool, poolIn(found, nodepool));
    pools.push_back(std::move(pool));
  }
  return pools;
}

// The list of instances leaves the disk out, so each is asked for once.
Result<std::optional<int64_t>> Sks::diskSizeOf(JsonView instance) {
  if (const auto listed = instance["disk-size"].wholeNumber()) return listed;
  const std::string& id = instance["id"].text();
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = diskSizes_.find(id); known != diskSizes_.end()) return known->second;
  }
  const auto reply = api_->ask({"read instance " + id, "/instance/" + urlEscape(id)});
  if (failedWith(reply, ErrorKind::notFound)) return std::nullopt;
  if (!reply) return fail(reply.error());
  const auto size = JsonView(*reply)["disk-size"].wholeNumber();
  const std::lock_guard lock(mutex_);
  if (size) diskSizes_[id] = *size;
  return size;
}

Result<std::vector<Machine>> Sks::machines(const Pool& pool) {
  Request request{fmt::format("list the machines of pool \"{}\"", pool.name), "/instance"};
  std::vector<Machine> machines;
  std::string instancePool = valueOf(pool.outputs, "instancePoolId");
  if (instancePool.empty()) {
    SNP_LET(found, cluster());
    const Json& nodepool = nodepoolIn(found, pool.id);
    instancePool = instancePoolOf(nodepool);
    if (instancePool.empty() && stateOf(nodepool) == PoolState::running)
      return fail(api_->unexpectedReply(request));
    if (instancePool.empty()) return machines;  // not made yet, or gone
  }
  request.query = {{"manager-id", instancePool}, {"manager-type", "instance-pool"}};
  SNP_LET(instances, api_->list(request, "instances"));
  for (const JsonView instance : instances) {
    const std::string& manager = instance["manager"]["id"].text();
    if (instance["id"].text().empty() || (!manager.empty() && manager != instancePool)) {
      return fail(api_->unexpectedReply(request));
    }
    SNP_LET(typeName, types_.nameOf(instance["instance-type"]["id"].text()));
    SNP_LET(diskSize, diskSizeOf(instance));
    const std::string& state = instance["state"].text();
    machines.push_back({instance["id"].text(), lowerCase(instance["name"].text()),
                        instance["public-ip"].text(),
                        state == "destroying" || state == "destroyed" || state == "expunging",
                        fieldsOfMachine(typeName, diskSize), "exoscale://" + instance["id"].text()});
  }
  return machines;
}

Result<std::vector<BalancerTarget>> Sks::balancers() {
  SNP_LET(found, cluster());
  Labels poolIds;  // by instance pool
  for (const JsonView nodepool : JsonView(found)["nodepools"].items())
    poolIds[instancePoolOf(nodepool)] = nodepool["id"].text();
  poolIds.erase("");

  SNP_LET(all, api_->list({"list the load balancers", "/load-balancer"}, "load-balancers"));
  std::vector<BalancerTarget> targets;
  const auto isOurs = [&](JsonView service) { return poolIds.contains(instancePoolOf(service)); };
  const auto lacksHealth = [&](JsonView service) {
    return isOurs(service) && !service["healthcheck-status"].present();
  };
  for (Json& balancer : all) {
    // A list may leave out what the object has, and a balancer with no healthy member is not waited for.
    if (std::ranges::any_of(JsonView(balancer)["services"].items(), lacksHealth)) {
      SNP_LET(whole, api_->ask({"read load balancer " + JsonView(balancer)["name"].text(),
                                "/load-balancer/" + urlEscape(JsonView(balancer)["id"].text())}));
      balancer = std::move(whole);
    }
    for (const JsonView service : JsonView(balancer)["services"].items()) {
      if (isOurs(service))
        targets.push_back(targetOf(balancer, service, poolIds.at(instancePoolOf(service))));
    }
  }
  return targets;
}

}  // namespace snp::exoscale
