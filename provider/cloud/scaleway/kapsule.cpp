#include "cloud/scaleway/kapsule.h"

#include <algorithm>

#include "base/crypto.h"
#include "cloud/fields.h"
#include "cloud/scaleway/pool.h"
#include "cloud/token_kubeconfig.h"
#include "kube/yaml.h"

namespace snp::scaleway {
namespace {

using rest::about;
using rest::Request;

std::optional<ErrorKind> kindOf(int status, JsonView body) {
  const std::string& type = body["type"].text();
  if (type == "transient_state") return ErrorKind::conflict;
  if (type == "not_found") return ErrorKind::notFound;
  if (type == "permissions_denied" || status == 401) return ErrorKind::denied;
  // A 403 or a 404 with no type may be about the URL, or about the key.
  if (type.empty() && (status == 403 || status == 404 || !body.contains("message"))) return std::nullopt;
  return ErrorKind::invalid;
}

}  // namespace

rest::Dialect dialect() {
  return {"Scaleway", kindOf, "X-Auth-Token", ""};
}

std::string KapsuleOptions::regionUrl() const {
  return fmt::format("{}/k8s/v1/regions/{}", endpoint, urlEscape(region));
}

std::string Kapsule::clusterUrl() const {
  return options_.regionUrl() + "/clusters/" + urlEscape(options_.clusterId);
}

std::string Kapsule::urlOf(const std::string& poolId) const {
  return options_.regionUrl() + "/pools/" + urlEscape(poolId);
}

Result<Caller> Kapsule::caller() {
  SNP_LET(key, api().token());
  return Caller{"", toHex(sha256(key.value.reveal())), options_.keyIsConfigured};
}

Result<std::string> Kapsule::account() {
  return caller().map([](const Caller& who) { return who.fingerprint(); });
}

Result<Json> Kapsule::askOfCluster(const Request& request) {
  auto reply = api().ask(request);
  if (!failedWith(reply, ErrorKind::notFound)) return reply;
  SNP_LET(who, caller());
  SNP_LET(key, api().token());
  const std::string missing = fmt::format("Kapsule cluster {} was not found in {} with the key from {}",
                                          options_.clusterId, options_.region, key.source);
  if (who.trustsNotFound(options_.recordedAccount)) return fail(Error{ErrorKind::notFound, missing});
  return fail(
      ErrorKind::denied,
      "{}, which may be another organization's. Check scaleway.clusterId and the region. If the cluster is "
      "really gone, set scalewaySecretKey in the provider config, or remove the resource from the state",
      missing);
}

Result<std::vector<Json>> Kapsule::list(const std::string& name, const std::string& key, Query query) {
  constexpr int mostTries = 3;
  query.insert({{"page_size", "100"}, {"order_by", "created_at_asc"}});
  Request request{name};
  // An entry that goes between two pages shifts another out of sight, so the count must hold throughout.
  for (int tries = 0; tries < mostTries; ++tries) {
    std::vector<Json> entries;
    std::optional<int64_t> total;
    for (int page = 1;; ++page) {
      query["page"] = std::to_string(page);
      request.url = clusterUrl() + "/" + key + queryString(query);
      SNP_LET(reply, askOfCluster(request));
      const auto count = JsonView(reply)["total_count"].wholeNumber();
      const Json& found = member(reply, key);
      if (!count || !found.is_array() || count != total.value_or(*count)) break;
      total = count;
      entries.insert(entries.end(), found.begin(), found.end());
      if (std::ssize(entries) >= *count) return entries;
      if (found.empty()) break;
    }
  }
  return fail(api().unexpectedReply(request));
}

Result<Json> Kapsule::cluster() {
  return askOfCluster({"read Kapsule cluster " + options_.clusterId, clusterUrl()});
}

Result<Version> Kapsule::controlPlaneVersion() {
  SNP_LET(found, cluster());
  if (const auto version = Version::parse(JsonView(found)["version"].text())) return *version;
  return fail(ErrorKind::unavailable, "Kapsule cluster {} gives no readable version", options_.clusterId);
}

// As the `scw` command does, it logs in with the key, and not with the cluster's legacy token.
Result<Secret> Kapsule::mintKubeconfig() {
  const Request request{"get a kubeconfig for Kapsule cluster " + options_.clusterId,
                        clusterUrl() + "/kubeconfig?redacted=true"};
  SNP_LET(reply, askOfCluster(request));
  const Json config =
      parseYamlOrJson(fromBase64(JsonView(reply)["content"].text()).value_or("")).value_or(Json());
  const JsonView server = JsonView(config).at("/clusters/0/cluster");
  if (!server.isObject()) return fail(api().unexpectedReply(request));
  SNP_LET(key, api().token());
  return tokenKubeconfig(server["server"].text(), server["certificate-authority-data"].text(), key.value);
}

Result<std::vector<Json>> Kapsule::listObjects() {
  SNP_LET(all, list("list the pools of Kapsule cluster " + options_.clusterId, "pools", {}));
  std::erase_if(all, [](JsonView pool) { return pool["status"].text() == "deleted"; });
  return std::move(all);
}

Result<Json> Kapsule::readObject(const std::string& poolId) {
  auto found = api().ask({about("read", poolId), urlOf(poolId)});
  if (found && JsonView(*found)["status"].text() == "deleted")
    return fail(ErrorKind::notFound, "pool {} is deleted", poolId);
  return found;
}

Result<Pool> Kapsule::poolOf(const Json& object) {
  if (JsonView(object)["id"].text().empty() || !JsonView(object)["size"].wholeNumber())
    return fail(api().unexpectedReply({"read a pool"}));
  return scaleway::poolOf(object);
}

Result<std::vector<Machine>> Kapsule::machines(const Pool& pool) {
  const std::string name = about("list the machines of", pool.name);
  SNP_LET(nodes, list(name, "nodes", {{"pool_id", pool.id}}));
  std::vector<Machine> all;
  for (const JsonView node : nodes) {
    if (node["id"].text().empty() || node["pool_id"].text() != pool.id)
      return fail(api().unexpectedReply({name}));
    if (node["status"].text() == "deleted") continue;
    all.push_back({.id = node["id"].text(),
                   .nodeName = node["name"].text(),
                   .leaving = node["status"].text() == "deleting",
                   .providerId = node["provider_id"].text()});
  }
  return all;
}

Result<Request> Kapsule::creation(const PoolSpec& spec, const PoolMarks& marks) {
  Json body = creationOf(spec, marks);
  body["zone"] = zoneOf(spec);
  return Request{about("create", spec.name), clusterUrl() + "/pools", "POST", jsonText(body)};
}

Kapsule::NextRequest Kapsule::nextWrite(const rest::Listed& found, const Pool& target) {
  const Labels labels = JsonView(found.object)["labels"].textMap();
  const Labels wanted = withChanges(labels, labelsInCloud({}, found.pool.logicalName, found.pool.marks),
                                    labelsInCloud({}, target.logicalName, target.marks));
  if (wanted != labels)
    return Request{about("label", target.name), urlOf(target.id) + "/set-labels", "PUT",
                   jsonText({{"labels", wanted}})};
  const Json patch = patchToward(found.object, found.pool, target);
  if (patch.empty()) return std::nullopt;
  return Request{about(patch.contains("size") ? "grow" : "update", target.name), urlOf(target.id), "PATCH",
                 jsonText(patch)};
}

std::vector<Request> Kapsule::removals(const rest::Listed& /*found*/, const std::vector<Machine>& machines) {
  std::vector<Request> requests;
  requests.reserve(machines.size());
  for (const Machine& machine : machines)
    requests.push_back({"remove node " + machine.nodeName,
                        options_.regionUrl() + "/nodes/" + urlEscape(machine.id), "DELETE"});
  return requests;
}

Request Kapsule::deletion(const rest::Listed& found, Intent /*intent*/) {
  return {about("delete", found.pool.name), urlOf(found.pool.id), "DELETE"};
}

}  // namespace snp::scaleway
