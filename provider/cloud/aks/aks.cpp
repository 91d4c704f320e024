#include "cloud/aks/aks.h"

#include <absl/strings/match.h>

#include "base/crypto.h"
#include "base/text.h"
#include "cloud/aks/agent_pool.h"
#include "cloud/names.h"
#include "cloud/token_kubeconfig.h"
#include "kube/yaml.h"
#include "net/retry.h"

namespace snp::aks {
namespace {

using rest::about;
using rest::Request;

// The application behind every cluster that uses Entra ID.
constexpr const char* clusterApplication = "6dae42f8-4368-4678-94ff-3960e28e3630";

std::optional<ErrorKind> kindOf(int status, JsonView body) {
  const JsonView error = body["error"].isObject() ? body["error"] : body;
  const std::string& code = error["code"].text();
  const std::string message = lowerCase(error["message"].text());
  if (code.empty()) return std::nullopt;
  if (status == 401 || status == 403 || code == "SubscriptionNotFound") return ErrorKind::denied;
  if (status == 404) return code.ends_with("NotFound") ? ErrorKind::notFound : ErrorKind::invalid;
  // A spent quota and a resource lock come as 409 too.
  const bool isFinal = absl::StrContains(message, "quota") || code == "ScopeLocked";
  const bool isBusy = status == 409 || status == 412 || absl::StrContains(message, "in progress") ||
                      absl::StrContains(message, "in-progress");
  return isBusy && !isFinal ? ErrorKind::conflict : ErrorKind::invalid;
}

std::string pathOf(const std::string& poolName) {
  return "/agentPools/" + urlEscape(poolName);
}

HttpHeaders ifUnchanged(JsonView agentPool) {
  const std::string& tag = agentPool["properties"]["eTag"].text();
  return tag.empty() ? HttpHeaders{} : HttpHeaders{{"If-Match", tag}};
}

}  // namespace

rest::Dialect dialect() {
  return {"Azure", kindOf};
}

std::optional<ClusterId> ClusterId::parse(const std::string& id) {
  const auto parts = split(trim(id), '/');
  if (parts.size() != 9) return std::nullopt;
  const ClusterId parsed{parts[2], parts[4], parts[8]};
  const bool isWhole = isUuid(parsed.subscription) && !parsed.group.empty() && !parsed.name.empty();
  return isWhole && absl::EqualsIgnoreCase(parsed.text(), join(parts, "/")) ? std::optional(parsed)
                                                                            : std::nullopt;
}

std::string ClusterId::text() const {
  return fmt::format(
      "/subscriptions/{}/resourceGroups/{}/providers/Microsoft.ContainerService/managedClusters/{}",
      subscription, group, name);
}

std::string Aks::urlOf(const std::string& path, Query query) const {
  query["api-version"] = "2025-10-01";
  const ClusterId escaped{cluster_.subscription, urlEscape(cluster_.group), urlEscape(cluster_.name)};
  return endpoint_ + escaped.text() + path + queryString(query);
}

bool Aks::isOwnUrl(const std::string& url) const {
  const auto placeOf = [](const std::string& text) {
    const Url parsed = Url::parse(text).value_or(Url{});
    return std::tuple(parsed.scheme, parsed.host, parsed.port == "443" ? "" : parsed.port);
  };
  return placeOf(url) == placeOf(endpoint_);
}

Result<std::vector<Json>> Aks::list(Request request) {
  std::vector<Json> items;
  for (Names seen; isOwnUrl(request.url) && seen.insert(request.url).second;) {
    auto page = api().ask(request);
    // Only the first page can say that the whole is gone.
    if (seen.size() > 1 && failedWith(page, ErrorKind::notFound)) break;
    if (!page) return fail(page.error());
    if (!member(*page, "value").is_array()) break;
    for (Json& item : (*page)["value"]) items.push_back(std::move(item));
    request.url = JsonView(*page)["nextLink"].text();
    if (request.url.empty()) return items;
  }
  return fail(api().unexpectedReply(request));
}

Result<Json> Aks::cluster() {
  return api().ask({"read AKS cluster " + cluster_.name, urlOf("")});
}

Result<Version> Aks::controlPlaneVersion() {
  SNP_LET(found, cluster());
  if (const auto version = Version::parse(JsonView(found).at("/properties/currentKubernetesVersion").text()))
    return *version;
  return fail(ErrorKind::unavailable, "AKS cluster {} gives no readable version", cluster_.name);
}

Result<Secret> Aks::mintKubeconfig() {
  const Request request{"get a kubeconfig for AKS cluster " + cluster_.name,
                        urlOf("/listClusterUserCredential"), "POST"};
  SNP_LET(reply, api().ask(request));
  Secret text(fromBase64(JsonView(reply).at("/kubeconfigs/0/value").text()).value_or(""));
  const Json config = parseYamlOrJson(text.reveal()).value_or(Json());
  const JsonView server = JsonView(config).at("/clusters/0/cluster");
  if (!server.isObject()) return fail(api().unexpectedReply(request));
  // With Entra ID it names kubelogin, which need not be installed.
  const JsonView user = JsonView(config).at("/users/0/user");
  if (!user.contains("exec") && !user.contains("auth-provider")) return text;
  SNP_LET(token, login_.tokenFor(clusterApplication));
  return tokenKubeconfig(server["server"].text(), server["certificate-authority-data"].text(), token.value);
}

Result<std::vector<Json>> Aks::listObjects() {
  return list({"list the pools of AKS cluster " + cluster_.name, urlOf("/agentPools")});
}

Result<Json> Aks::readObject(const std::string& poolId) {
  return api().ask({about("read", poolId), urlOf(pathOf(poolId))});
}

Result<Pool> Aks::poolOf(const Json& object) {
  if (JsonView(object)["name"].text().empty() ||
      JsonView(object).at("/properties/provisioningState").text().empty())
    return fail(api().unexpectedReply({"read a pool"}));
  return aks::poolOf(object, declared_);
}

Result<std::vector<Machine>> Aks::machines(const Pool& pool) {
  const Request request{about("list the machines of", pool.name), urlOf(pathOf(pool.id) + "/machines")};
  const auto listed = list(request);
  // It has no scale set yet, or never got one.
  if (failedWith(listed, ErrorKind::notFound) && pool.state != PoolState::running) return {};
  if (!listed) return fail(listed.error());
  std::vector<Machine> all;
  for (const JsonView machine : *listed) {
    const std::string& name = machine["name"].text();
    const std::string& resource = machine["properties"]["resourceId"].text();
    if (name.empty()) return fail(api().unexpectedReply(request));
    all.push_back({.id = name,
                   .nodeName = lowerCase(name),
                   .providerId = resource.empty() ? "" : "azure://" + resource});
  }
  return all;
}

Result<Request> Aks::creation(const PoolSpec& spec, const PoolMarks& marks) {
  SNP_LET(version, controlPlaneVersion());
  Json properties = propertiesOfNew(spec, marks);
  properties["orchestratorVersion"] = version.text();
  // Without that header, a PUT would overwrite a pool of the same name.
  return Request{about("create", spec.name),
                 urlOf(pathOf(spec.name)),
                 "PUT",
                 jsonText({{"properties", properties}}),
                 {{"If-None-Match", "*"}}};
}

Aks::NextRequest Aks::nextWrite(const rest::Listed& found, const Pool& target) {
  Json properties = propertiesToward(member(found.object, "properties"), found.pool, target);
  if (properties.is_null()) return std::nullopt;
  const JsonView present = JsonView(found.object)["properties"];
  const std::string& version = present["currentOrchestratorVersion"].text();
  if (found.pool.state == PoolState::failed && !version.empty() &&
      !version.starts_with(present["orchestratorVersion"].text())) {
    return fail(ErrorKind::blocked,
                "AKS's own upgrade of pool {} has failed, and any write would resume its drain. Finish that "
                "upgrade first",
                target.name);
  }
  // The count may lag behind an autoscaler, and AKS would remove the machines above it by itself.
  if (found.pool.state != PoolState::busy && JsonView(properties)["scaleDownMode"].text() != "Deallocate") {
    SNP_LET(running, machines(found.pool));
    properties["count"] = std::max<int64_t>(target.size, std::ssize(running));
  }
  return Request{about(target.size > found.pool.size ? "grow" : "update", target.name),
                 urlOf(pathOf(target.id)), "PUT", jsonText({{"properties", properties}}),
                 ifUnchanged(found.object)};
}

std::vector<Request> Aks::removals(const rest::Listed& found, const std::vector<Machine>& machines) {
  Json names = Json::array();
  for (const Machine& machine : machines) names.push_back(machine.id);
  return {{about("remove machines of", found.pool.name), urlOf(pathOf(found.pool.id) + "/deleteMachines"),
           "POST", jsonText({{"machineNames", names}})}};
}

Request Aks::deletion(const rest::Listed& found, Intent intent) {
  // Pods that have nowhere to go would wait for their budgets for ever.
  const Query query = intent == Intent::podsMoved ? Query{} : Query{{"ignore-pod-disruption-budget", "true"}};
  return {about("delete", found.pool.name), urlOf(pathOf(found.pool.id), query), "DELETE", "",
          ifUnchanged(found.object)};
}

Result<> Aks::awaitOperation(const Request& request, const HttpResponse& response) {
  const Request look{"follow the operation to " + request.name,
                     valueOf(response.headers, "azure-asyncoperation")};
  if (look.url.empty()) return {};
  if (!isOwnUrl(look.url)) return fail(api().unexpectedReply(request));
  return poll("Azure to " + request.name, [&]() -> Result<bool> {
    const auto operation = api().ask(look);
    // Reading operations is a permission of its own. The pool's state tells the end too.
    if (failedWith(operation, ErrorKind::denied) || failedWith(operation, ErrorKind::notFound)) return true;
    if (!operation) return fail(operation.error());
    const std::string& status = JsonView(*operation)["status"].text();
    if (status != "Failed" && status != "Canceled") return status == "Succeeded";
    return fail(ErrorKind::failed, "could not {}: Azure's operation ended as {} ({})", request.name, status,
                oneLine(errorMessageIn(jsonText(*operation))));
  });
}

}  // namespace snp::aks
