#include "kube/kube_api.h"

#include <nlohmann/json.hpp>

#include "base/release.h"
#include "base/text.h"
#include "kube/page_reader.h"
#include "kube/reply.h"

namespace snp {
namespace {

constexpr int mostListRestarts = 3;

HttpRequest toHttp(const ApiRequest& request, const Access& access, Duration timeout) {
  HttpRequest http{request.method, access.server + request.path + queryString(request.query), access.headers,
                   request.body, timeout};
  http.headers["Accept"] = request.accept;
  http.headers["User-Agent"] = "safenodepool/" + releaseVersion();
  if (!request.body.empty()) http.headers["Content-Type"] = request.contentType;
  http.headers.insert(request.headers.begin(), request.headers.end());
  return http;
}

tl::unexpected<ListError> listFailure(Error error) {
  return tl::unexpected(ListError{std::move(error)});
}

}  // namespace

std::string apiPath(std::string_view apiVersion, std::string_view resource, std::string_view ns,
                    std::string_view name) {
  const auto parts = split(apiVersion, '/');
  std::string path = parts.size() > 1 ? "/apis" : "/api";
  for (const auto& part : parts) path += "/" + urlEscape(part);
  if (!ns.empty()) path += "/namespaces/" + urlEscape(ns);
  if (!resource.empty()) path += "/" + urlEscape(resource);
  if (!name.empty()) path += "/" + urlEscape(name);
  return path;
}

std::string ApiRequest::describe() const {
  std::string verb = lowerCase(method);
  if (method == "POST") verb = "create";
  if (method == "PUT") verb = "update";
  if (query.contains("limit")) verb = "list";
  if (query.contains("watch")) verb = "watch";

  auto parts = split(path, '/');
  const int prefix = path.starts_with("/apis/") ? 4 : 3;
  if (std::ssize(parts) <= prefix) return verb + " " + path;
  parts.erase(parts.begin(), parts.begin() + prefix);
  if (hasSecretPath) parts.erase(std::ranges::find(parts, "proxy"), parts.end());
  if (parts.size() <= 2 || parts[0] != "namespaces") return verb + " " + join(parts, "/");
  return fmt::format("{} {} in {}", verb, join({parts.begin() + 2, parts.end()}, "/"), parts[1]);
}

Result<Json> objectIn(const HttpResponse& response, const ApiRequest& request) {
  if (!response.ok()) return fail(errorOf(response, request.describe()));
  auto object = parseJsonObject(response.body);
  if (object) return object;
  return fail(ErrorKind::unavailable, "could not {}: the reply is not a Kubernetes object ({})",
              request.describe(), object.error().message);
}

Result<std::unique_ptr<KubeApi>> KubeApi::connect(const KubeconfigSource& source, const Context& context,
                                                  TransportFactory makeTransport) {
  SNP_LET(credentials, Credentials::open(source, context, std::move(makeTransport)));
  return std::make_unique<KubeApi>(std::move(credentials), context);
}

KubeApi::KubeApi(std::unique_ptr<Credentials> credentials, const Context& context)
    : credentials_(std::move(credentials)), context_(context) {}

Result<Json> KubeApi::get(const std::string& path) {
  return call({.path = path});
}

Result<Json> KubeApi::create(const std::string& collection, const Json& object) {
  return call({.method = "POST", .path = collection, .body = jsonText(object)});
}

Result<Json> KubeApi::put(const std::string& path, const Json& object) {
  return call({.method = "PUT", .path = path, .body = jsonText(object)});
}

Result<Json> KubeApi::patch(const std::string& path, const Json& changes, const char* type) {
  return call({.method = "PATCH", .path = path, .body = jsonText(changes), .contentType = type});
}

Result<> KubeApi::remove(const std::string& path, const std::string& uid,
                         const std::optional<RetryPolicy>& policy, const Look* look) {
  Json options{{"apiVersion", "v1"}, {"kind", "DeleteOptions"}};
  if (!uid.empty()) options["preconditions"]["uid"] = uid;
  SNP_TRY(
      call({.method = "DELETE", .path = path, .body = jsonText(options), .policy = policy, .look = look}));
  return {};
}

tl::expected<std::string, ListError> KubeApi::list(const ListRequest& request) {
  ApiRequest next{.path = request.path, .query = request.query, .stop = request.stop};
  next.query["limit"] = "500";
  const auto malformed = [&](std::string_view why) {
    return listFailure({ErrorKind::unavailable, fmt::format("could not {}: {}", next.describe(), why)});
  };
  PageReader pages(request.onItem, request.slim);
  for (int restarts = 0;;) {
    const bool firstPage = !next.query.contains("continue");
    if (firstPage) request.onStart();
    auto response = send(next);
    if (!response) return listFailure(response.error());
    // The token that comes with a 410 would give an inconsistent list.
    if (response->status == 410 && !firstPage && restarts++ < mostListRestarts) {
      if (const auto read = pages.finish(); !read) return malformed(read.error().message);
      next.query.erase("continue");
      continue;
    }
    if (!response->ok()) {
      const bool forbidden = response->status == 403 && ApiStatus::of(*response).reason == "Forbidden";
      return tl::unexpected(
          ListError{errorOf(*response, next.describe()), forbidden, response->status == 404});
    }
    const auto token = pages.start(std::move(response->body));
    if (!token) return malformed(token.error().message);
    if (token->empty()) break;
    if (std::exchange(next.query["continue"], *token) == *token)
      return malformed("the server repeats a page");
  }
  const auto version = pages.finish();
  if (!version) return malformed(version.error().message);
  return *version;
}

Result<std::vector<Json>> KubeApi::listAll(const std::string& collection, const std::string& labelSelector) {
  std::vector<Json> items;
  ListRequest request{.path = collection,
                      .onItem = [&](JsonView item) { items.push_back(item.json()); },
                      .onStart = [&] { items.clear(); }};
  if (!labelSelector.empty()) request.query["labelSelector"] = labelSelector;
  SNP_TRY(list(request));
  return items;
}

Result<Json> KubeApi::call(const ApiRequest& request) {
  SNP_LET(response, send(request));
  return objectIn(response, request);
}

Result<HttpResponse> KubeApi::send(const ApiRequest& request) {
  const RetryPolicy policy = request.policy.value_or(RetryPolicy::of(context_));
  if (request.stop != nullptr) {
    std::string body;
    SNP_LET(response, stream(request, policy.tryTimeout, [&](std::string_view chunk) {
              return body.append(chunk).size() <= maxReplyBytes;
            }));
    if (response.ok()) response.body = std::move(body);
    return std::move(response);
  }

  std::optional<Error> noCredentials;
  bool tried = false;
  bool isStale = false;
  std::string lastFailure;
  const Call call{request.describe(), request.idempotency, request.passing};
  auto response = sendWithRetries(context_, policy, call, [&](Duration timeout) -> HttpOutcome {
    if (std::exchange(tried, true) && request.beforeRetry) {
      if (auto answer = request.beforeRetry()) return std::move(*answer);
    }
    auto outcome = exchange(request, timeout, nullptr);
    if (!outcome) {
      noCredentials = outcome.error();
      return tl::unexpected(HttpFailure{HttpFailure::Kind::permanent, false, ""});
    }
    HttpOutcome& sent = *outcome;
    isStale = !sent && sent.error().kind == HttpFailure::Kind::stale;
    if (!isStale && !(sent && sent->ok())) lastFailure = sent ? describeReply(*sent) : sent.error().message;
    return std::move(sent);
  });
  if (noCredentials) return fail(*noCredentials);
  if (isStale && lastFailure.empty()) return fail(Error{ErrorKind::stale, ""});
  if (isStale) return fail(ErrorKind::stale, "could not {}: {}", call.name, lastFailure);
  return response;
}

Result<HttpResponse> KubeApi::stream(const ApiRequest& request, Duration timeout, const ChunkSink& sink) {
  SNP_LET(outcome, exchange(request, timeout, sink));
  if (outcome) return std::move(*outcome);
  return fail(ErrorKind::unavailable, "could not {}: {}", request.describe(), outcome.error().message);
}

// A failed watch counts, since the proxies' watches may have failed too. Any other request can fail for a
// reason of its own, such as a webhook, and counts only if it never reached the server.
void KubeApi::noteOutcome(const ApiRequest& request, const HttpOutcome& outcome) {
  if (outcome && !passingStatus(outcome->status)) return outages_.noteAnswer(context_.clock.now());
  if (!outcome && outcome.error().kind != HttpFailure::Kind::passing) return;
  if (request.query.contains("watch") || (!outcome && !outcome.error().maybeReceived))
    outages_.noteFailure(context_.clock.now());
}

Result<HttpOutcome> KubeApi::exchange(const ApiRequest& request, Duration timeout, const ChunkSink& sink) {
  for (bool renewed = false;; renewed = true) {
    SNP_LET(access, credentials_->access());
    HttpRequest http = toHttp(request, access, timeout);
    http.hasSecretPath = request.hasSecretPath;
    // The look is checked last, since the credentials and the WriteGuard can each take long.
    const auto send = [&]() -> HttpOutcome {
      if (request.look != nullptr && !request.look->isFresh())
        return tl::unexpected(HttpFailure{HttpFailure::Kind::stale, false, ""});
      auto sent = sink ? access.transport->stream(http, sink, *request.stop) : access.transport->send(http);
      noteOutcome(request, sent);
      return sent;
    };
    auto outcome = request.method == "GET" || request.unguarded ? send() : sendWrite(context_, send);
    if (renewed || !outcome || outcome->status != 401 || !credentials_->reject(access)) {
      return Result<HttpOutcome>(tl::in_place, std::move(outcome));
    }
  }
}

}  // namespace snp
