#include "kube/api_cluster.h"

#include <nlohmann/json.hpp>

#include "base/threads.h"
#include "kube/connect.h"
#include "kube/decode.h"
#include "kube/encode.h"
#include "kube/gate_document.h"
#include "kube/reply.h"

namespace snp {
namespace {

// A holder must learn that it cannot renew well before its Lease runs out.
constexpr RetryPolicy leasePolicy{.patience = 3s, .longestDelay = 1s, .tryTimeout = 4s};

// Our own objects of one kind.
class Shelf {
 public:
  static Shelf ofLeases(KubeApi& api) { return {api, "coordination.k8s.io/v1", "leases", leasePolicy, true}; }
  static Shelf ofDocuments(KubeApi& api) {
    return {api, "v1", "configmaps", RetryPolicy::of(api.context()), false};
  }

  Result<std::optional<Json>> read(const std::string& name) const {
    auto object = api_.call({.path = path(name), .policy = policy_});
    if (failedWith(object, ErrorKind::notFound)) return std::optional<Json>();
    SNP_LET(stored, checked(std::move(object)));
    return std::optional<Json>(std::in_place, std::move(stored));
  }

  Result<Json> write(const std::string& name, const std::string& version, const std::string& body) const {
    const bool isNew = version.empty();
    const ApiRequest request{.method = isNew ? "POST" : "PUT",
                             .path = path(isNew ? "" : name),
                             .body = body,
                             .policy = policy_,
                             .unguarded = unguarded_};
    SNP_LET(response, api_.send(request));
    auto object = checked(objectIn(response, request));
    // The server answers an update of a deleted Lease by making it anew, though its holder has lost it.
    const bool revived = object && !isNew && response.status == 201;
    if (revived) std::ignore = remove(name, versionOf(*object));
    if (revived || (!isNew && failedWith(object, ErrorKind::notFound))) {
      return fail(ErrorKind::conflict, "could not {}: it has been deleted meanwhile", request.describe());
    }
    return object;
  }

  Result<> remove(const std::string& name, const std::string& version) const {
    // With no name, the request would be for the whole collection.
    if (name.empty()) return fail(ErrorKind::invalid, "cannot delete from {} without a name", resource_);
    const auto reply = api_.call({.method = "DELETE",
                                  .path = path(name),
                                  .body = encode::deletion(version),
                                  .policy = policy_,
                                  .unguarded = unguarded_});
    if (reply || reply.error().kind == ErrorKind::notFound) return {};
    return fail(reply.error());
  }

  std::string path(const std::string& name) const {
    return apiPath(apiVersion_, resource_, ownNamespace, name);
  }

 private:
  Shelf(KubeApi& api, const char* apiVersion, const char* resource, const RetryPolicy& policy, bool unguarded)
      : api_(api), apiVersion_(apiVersion), resource_(resource), policy_(policy), unguarded_(unguarded) {}

  static const std::string& versionOf(JsonView object) {
    return object["metadata"]["resourceVersion"].text();
  }

  Result<Json> checked(Result<Json> object) const {
    if (!object || !versionOf(*object).empty()) return object;
    return fail(ErrorKind::unavailable, "the server's reply about {} is not a stored object", resource_);
  }

  KubeApi& api_;
  const char* apiVersion_;
  const char* resource_;
  RetryPolicy policy_;
  bool unguarded_;
};

Document documentOf(const Json& configMap) {
  const JsonView object(configMap);
  return {object["metadata"]["name"].text(), object["metadata"]["resourceVersion"].text(),
          object["data"].textMap()};
}

Result<bool> isAllowed(KubeApi& api, const Permission& permission) {
  SNP_LET(review, api.call({.method = "POST",
                            .path = apiPath("authorization.k8s.io/v1", "selfsubjectaccessreviews"),
                            .body = encode::accessReview(permission)}));
  return JsonView(review)["status"]["allowed"].flag();
}

}  // namespace

Result<std::unique_ptr<Cluster>> connectCluster(const KubeconfigSource& source, const Context& context) {
  SNP_LET(api, KubeApi::connect(source, context));
  return std::make_unique<ApiCluster>(std::move(api));
}

ApiCluster::ApiCluster(std::unique_ptr<KubeApi> api, const WatchTiming& timing)
    : api_(std::move(api)), cache_(*api_, timing), announcer_(*api_) {}

Result<> ApiCluster::follow() {
  cache_.follow();
  return {};
}

Result<std::optional<std::string>> ApiCluster::ownerPath(const std::string& ns, const OwnerReference& owner) {
  const std::lock_guard lock(discoveryMutex_);
  if (!discovered_.contains(owner.apiVersion)) {
    const ApiRequest request{.path = apiPath(owner.apiVersion, "")};
    SNP_LET(response, api_->send(request));
    if (response.status == 403 || response.status == 404) return std::nullopt;
    SNP_TRY(objectIn(response, request));
    discovered_[owner.apiVersion] = std::move(response.body);
  }
  const auto discovery = parseJson(discovered_[owner.apiVersion]).value_or(Json());
  const auto resources = JsonView(discovery)["resources"];
  for (const auto resource : resources.items()) {
    const auto& name = resource["name"].text();
    if (resource["kind"].text() != owner.kind || name.find('/') != std::string::npos) continue;
    const bool hasScale = resources.itemWith("name", name + "/scale").present();
    return apiPath(owner.apiVersion, name, resource["namespaced"].flag() ? ns : "", owner.name) +
           (hasScale ? "/scale" : "");
  }
  return std::nullopt;
}

Result<std::optional<int>> ApiCluster::replicasOf(const std::string& ns, const OwnerReference& owner) {
  SNP_LET(path, ownerPath(ns, owner));
  if (!path) return std::nullopt;
  const ApiRequest request{.path = *path};
  SNP_LET(response, api_->send(request));
  const auto reply = objectIn(response, request);
  if (failedWith(reply, ErrorKind::notFound)) return 0;
  if (response.status == 403 || response.status == 404) return std::nullopt;
  SNP_TRY(reply);
  const JsonView object(*reply);
  const auto& uid = object["metadata"]["uid"].text();
  if ((!uid.empty() && uid != owner.uid) || object["metadata"]["deletionTimestamp"].present()) return 0;
  return object["kind"].text() == "Scale" ? std::optional(object["spec"]["replicas"].count()) : std::nullopt;
}

Result<std::vector<Permission>> ApiCluster::lacking(const std::vector<Permission>& wanted) {
  // One question answers for an administrator.
  if (wanted.size() > 1 && isAllowed(*api_, {"*", "*", "*"}).value_or(false)) return {};
  // Each that is asked at once takes a connection, whose handshake costs more than several questions.
  constexpr size_t mostReviewsAtOnce = 10;
  std::vector<Result<bool>> answers(wanted.size());
  runSideBySide(
      wanted.size(),
      [&](size_t index) {
        answers[index] = isAllowed(*api_, wanted[index]);
        return answers[index].has_value();
      },
      mostReviewsAtOnce);
  std::vector<Permission> missing;
  for (size_t index = 0; index < wanted.size(); ++index) {
    SNP_LET(allowed, answers[index]);
    if (!allowed) missing.push_back(wanted[index]);
  }
  return missing;
}

Result<Version> ApiCluster::version() {
  SNP_LET(reply, api_->get("/version"));
  if (const auto parsed = Version::parse(JsonView(reply)["gitVersion"].text())) return *parsed;
  return fail(ErrorKind::unavailable, "the server's /version names no Kubernetes version");
}

Result<Table<Lease>> ApiCluster::nodeLeases() {
  Table<Lease> leases;
  const auto add = [&](JsonView object) {
    Lease lease = decode::lease(object);
    leases[lease.name] = lease;
  };
  SNP_TRY(api_->list({.path = apiPath("coordination.k8s.io/v1", "leases", nodeLeaseNamespace),
                      .onItem = add,
                      .onStart = [&] { leases.clear(); },
                      .slim = true}));
  return leases;
}

Result<std::optional<Lease>> ApiCluster::readLease(const std::string& name) {
  SNP_LET(object, Shelf::ofLeases(*api_).read(name));
  return object ? std::optional(decode::lease(*object)) : std::nullopt;
}

Result<Lease> ApiCluster::writeLease(const Lease& lease) {
  SNP_LET(object, Shelf::ofLeases(*api_).write(lease.name, lease.resourceVersion, encode::lease(lease)));
  return decode::lease(object);
}

Result<> ApiCluster::deleteLease(const Lease& lease) {
  return Shelf::ofLeases(*api_).remove(lease.name, lease.resourceVersion);
}

Result<HttpResponse> ApiCluster::callService(const ServiceAddress& service, const HttpRequest& request,
                                             const Cancellation& stop) {
  const std::string proxy = fmt::format("{}/{}/proxy", apiPath("v1", "services", service.ns), service.target);
  auto response = api_->send({.method = request.method,
                              .path = proxy + request.url,
                              .body = request.body,
                              .policy = RetryPolicy{.tryTimeout = request.timeout},
                              .stop = &stop,
                              .accept = "*/*",
                              .headers = request.headers,
                              .hasSecretPath = true});
  if (!response) return response;
  const ApiStatus status = response->ok() ? ApiStatus{} : ApiStatus::of(*response);
  if (status.message.empty()) return response;
  // 503 means no endpoint, or none that answers.
  return fail(response->status == 503 ? ErrorKind::notFound : ErrorKind::unavailable,
              "the API server says: {}", oneLine(status.message));
}

Result<std::vector<Document>> ApiCluster::listDocuments() {
  SNP_LET(objects, api_->listAll(Shelf::ofDocuments(*api_).path(""), managedBySelector));
  std::vector<Document> documents;
  documents.reserve(objects.size());
  for (const auto& object : objects) documents.push_back(documentOf(object));
  std::erase_if(documents, [](const Document& document) { return document.name == gateDocumentName; });
  return documents;
}

Result<std::optional<Document>> ApiCluster::readDocument(const std::string& name) {
  SNP_LET(object, Shelf::ofDocuments(*api_).read(name));
  return object ? std::optional(documentOf(*object)) : std::nullopt;
}

Result<Document> ApiCluster::writeDocument(const Document& document) {
  SNP_LET(object, Shelf::ofDocuments(*api_).write(document.name, document.resourceVersion,
                                                  encode::document(document)));
  return documentOf(object);
}

Result<> ApiCluster::deleteDocument(const std::string& name) {
  return Shelf::ofDocuments(*api_).remove(name, "");
}

}  // namespace snp
