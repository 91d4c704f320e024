#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "kube/credentials.h"
#include "kube/look.h"
#include "kube/outage_log.h"
#include "net/json.h"
#include "net/retry.h"
#include "net/url.h"

namespace snp {

inline constexpr const char* mergePatch = "application/merge-patch+json";
inline constexpr const char* strategicPatch = "application/strategic-merge-patch+json";

// "/apis/apps/v1/namespaces/shop/deployments/web". `ns` and `name` may be empty.
std::string apiPath(std::string_view apiVersion, std::string_view resource, std::string_view ns = "",
                    std::string_view name = "");

struct ApiRequest {
  std::string method = "GET";
  std::string path;
  Query query;
  std::string body;
  std::string contentType = "application/json";
  Idempotency idempotency = Idempotency::repeatable;
  std::optional<RetryPolicy> policy;  // none: the context's
  std::function<bool(const HttpResponse&)> passing;
  // May answer in place of another try.
  std::function<std::optional<HttpResponse>()> beforeRetry;
  // For background work: there is then one quiet try, which this cuts short.
  const Cancellation* stop = nullptr;
  // No try is sent once this is stale. The error is then `stale`, and says why the last try failed, if any
  // was made.
  const Look* look = nullptr;
  // For the Lease's own writes, on which the WriteGuard rests.
  bool unguarded = false;
  std::string accept = "application/json";
  HttpHeaders headers;         // further ones
  bool hasSecretPath = false;  // see HttpRequest

  // A verb and a resource, for messages: "patch nodes/a".
  std::string describe() const;
};

struct ListRequest {
  std::string path;
  Query query;
  std::function<void(JsonView item)> onItem;  // see PageReader
  // Comes first, and again when the server has made us start over: forget the items so far.
  std::function<void()> onStart;
  bool slim = false;  // see parseSlim()
  const Cancellation* stop = nullptr;
};

struct ListError : Error {
  bool forbidden = false;
  bool notServed = false;  // the cluster has no such resource
};

// A Kubernetes API server, for any resource. Safe to use from any thread. Errors are as errorOf() makes them.
class KubeApi {
 public:
  // Reads the kubeconfig. Sends no request.
  static Result<std::unique_ptr<KubeApi>> connect(const KubeconfigSource& source, const Context& context,
                                                  TransportFactory makeTransport = makeCurlTransport);
  KubeApi(std::unique_ptr<Credentials> credentials, const Context& context);

  Result<Json> get(const std::string& path);
  // The object must have a name. After a lost reply, the error can be `conflict`.
  Result<Json> create(const std::string& collection, const Json& object);
  Result<Json> put(const std::string& path, const Json& object);
  Result<Json> patch(const std::string& path, const Json& changes, const char* type = mergePatch);
  // With a `uid`, the error for another object of that name is `conflict`.
  Result<> remove(const std::string& path, const std::string& uid = "",
                  const std::optional<RetryPolicy>& policy = {}, const Look* look = nullptr);
  // A consistent list, a page at a time. Returns its resourceVersion.
  tl::expected<std::string, ListError> list(const ListRequest& request);
  Result<std::vector<Json>> listAll(const std::string& collection, const std::string& labelSelector = "");

  // The object that a 2xx reply holds.
  Result<Json> call(const ApiRequest& request);
  // The first reply that is not passing, whatever its status.
  Result<HttpResponse> send(const ApiRequest& request);
  // One try, which needs `request.stop`. The body of a 2xx reply goes to `sink`.
  Result<HttpResponse> stream(const ApiRequest& request, Duration timeout, const ChunkSink& sink);

  const Context& context() const { return context_; }
  std::string clusterName() const { return credentials_->clusterName(); }
  std::optional<ServerOutage> lastOutage() const { return outages_.last(); }

 private:
  // The error is about credentials.
  Result<HttpOutcome> exchange(const ApiRequest& request, Duration timeout, const ChunkSink& sink);

  void noteOutcome(const ApiRequest& request, const HttpOutcome& outcome);

  std::unique_ptr<Credentials> credentials_;
  Context context_;
  OutageLog outages_;
};

// The object that a reply to the request holds, or the error that it stands for.
Result<Json> objectIn(const HttpResponse& response, const ApiRequest& request);

}  // namespace snp
