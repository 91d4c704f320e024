#include "cloud/management/management_cluster.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "cloud/fields.h"

namespace snp::management {

Result<ManagementCluster> ManagementCluster::connect(JsonView block, const Context& context) {
  const KubeconfigSource source{.text = block["kubeconfig"].text(), .context = block["context"].text()};
  const auto config = loadKubeconfig(source.text, source.context);
  if (!config) return failWhile("the management cluster's kubeconfig", config.error());
  SNP_LET(kube, KubeApi::connect(source, context));
  const auto url = Url::parse(config->server);
  return ManagementCluster(std::move(kube), url ? url->origin() + (url->path == "/" ? "" : url->path) : "");
}

ManagementCluster::ManagementCluster(std::unique_ptr<KubeApi> kube, std::string server)
    : kube_(std::move(kube)), server_(std::move(server)) {}

Result<std::vector<std::string>> ManagementCluster::identities() {
  if (!identities_.empty()) return identities_;
  const auto system = kube_->get(apiPath("v1", "namespaces", "", "kube-system"));
  // A tenant may see no more than its own namespace.
  if (!system && !failedWith(system, ErrorKind::denied)) return fail(system.error());
  if (const std::string uid = system ? JsonView(*system).at("/metadata/uid").text() : ""; !uid.empty()) {
    identities_.push_back("cluster:" + uid);
  }
  identities_.push_back("server:" + shortHash(server_));
  return identities_;
}

Result<std::vector<std::string>> ManagementCluster::versionsOf(const std::string& group) {
  if (versions_.contains(group)) return versions_[group];
  const ApiRequest request{.path = "/apis/" + urlEscape(group)};
  SNP_LET(response, kube_->send(request));
  if (response.status == 404) {
    return fail(ErrorKind::invalid,
                "the cluster at {} does not serve {}. Check that the block's kubeconfig and context lead to "
                "the management cluster, and that its controllers are installed",
                server_, group);
  }
  SNP_LET(found, objectIn(response, request));
  std::vector<std::string>& served = versions_[group];
  for (const JsonView entry : JsonView(found)["versions"].items()) served.push_back(entry["version"].text());
  return served;
}

Result<std::string> ManagementCluster::apiVersionOf(const std::string& group,
                                                    const std::vector<std::string>& known) {
  SNP_LET(served, versionsOf(group));
  if (const auto first = std::ranges::find_first_of(known, served); first != known.end())
    return fmt::format("{}/{}", group, *first);
  return fail(ErrorKind::invalid, "the management cluster serves {} as {}, and this release knows {}", group,
              join(served, ", "), join(known, ", "));
}

Result<std::string> ManagementCluster::clusterApiVersion() {
  return apiVersionOf(clusterApiGroup, {"v1beta2", "v1beta1"});
}

Result<ManagementCluster::ServedKind> ManagementCluster::findKind(const std::string& group,
                                                                  const std::string& kind) {
  SNP_LET(versions, versionsOf(group));
  for (const auto& version : versions) {
    const std::string apiVersion = fmt::format("{}/{}", group, version);
    SNP_LET(served, kube_->get(apiPath(apiVersion, "")));
    for (const JsonView resource : JsonView(served)["resources"].items()) {
      const std::string& plural = resource["name"].text();
      if (resource["kind"].text() == kind && plural.find('/') == std::string::npos)
        return ServedKind{apiVersion, plural};
    }
  }
  return fail(ErrorKind::invalid, "{} has no kind {}", group, kind);
}

Result<Json> ManagementCluster::follow(const std::string& group, const std::string& kind,
                                       const std::string& ns, const std::string& name) {
  SNP_LET(served, findKind(group, kind));
  return kube_->get(apiPath(served.apiVersion, served.plural, ns, name));
}

Result<Secret> ManagementCluster::kubeconfigIn(const std::string& ns, const std::string& secret,
                                               const std::string& key) {
  const auto found = kube_->get(apiPath("v1", "secrets", ns, secret));
  const auto text = found ? fromBase64(JsonView(*found)["data"][key].text()) : std::nullopt;
  if (text && !text->empty()) return Secret(*text);
  const Error cause = found ? Error{ErrorKind::invalid, "it has no key " + key} : found.error();
  return fail(cause.kind == ErrorKind::notFound ? ErrorKind::unavailable : cause.kind,
              "cannot read the workload cluster's kubeconfig from Secret {}/{}: {}. Wait until its control "
              "plane is up, or set the resource's own `kubeconfig`",
              ns, secret, cause.message);
}

Result<std::vector<Json>> ManagementCluster::machineObjects(const std::string& ns,
                                                            const std::string& selector) {
  SNP_LET(apiVersion, clusterApiVersion());
  return kube_->listAll(apiPath(apiVersion, "machines", ns), selector);
}

Machine machineOf(JsonView object) {
  return {.id = object.at("/metadata/name").text(),
          .nodeName = object.at("/status/nodeRef/name").text(),
          .leaving = isBeingDeleted(object),
          .providerId = object.at("/spec/providerID").text()};
}

bool isBeingDeleted(JsonView object) {
  return object.at("/metadata/deletionTimestamp").present();
}

}  // namespace snp::management
