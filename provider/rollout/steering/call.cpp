#include "rollout/steering/call.h"

#include <absl/strings/str_replace.h>

#include <absl/strings/str_split.h>
#include "model/secret_inputs.h"
#include "net/retry.h"
#include "net/url.h"

namespace snp {
namespace {

constexpr size_t longestReply = size_t{16} << 20U;

// `more` is a path with a query, or empty. The base may have a query of its own.
std::string joined(std::string base, const std::string& more) {
  if (more.empty()) return base;
  const size_t queryAt = std::min(base.find('?'), base.size());
  const std::string ownQuery = queryAt < base.size() ? "&" + base.substr(queryAt + 1) : "";
  base.resize(queryAt);
  if (base.ends_with('/')) base.pop_back();
  const std::string path = more.substr(0, more.find('?'));
  if (base.ends_with(path)) base.resize(base.size() - path.size());
  return base + more + ownQuery;
}

Result<HttpResponse> callUrl(const HttpRequest& request, const Cancellation& stop) {
  std::string body;
  auto outcome = makeCurlTransport({})->stream(
      request, [&](std::string_view chunk) { return body.append(chunk).size() <= longestReply; }, stop);
  if (body.size() > longestReply) return fail(ErrorKind::unavailable, "the reply is larger than 16 MiB");
  if (!outcome) {
    const std::string reason = absl::StrReplaceAll(outcome.error().message, {{request.url, "its URL"}});
    return fail(Error{ErrorKind::unavailable, oneLine(reason)});
  }
  if (outcome->ok()) outcome->body = std::move(body);
  return std::move(*outcome);
}

}  // namespace

Result<HttpResponse> callEndpoint(Cluster& cluster, const Endpoint& endpoint, HttpRequest request,
                                  const Cancellation& stop) {
  for (const auto& [name, value] : endpoint.headers) request.headers[name] = value.reveal();
  request.url = joined(endpoint.service ? endpoint.service->path : endpoint.url.reveal(), request.url);
  request.hasSecretPath = true;
  // With no path at all, the proxy answers with a redirect.
  if (request.url.empty()) request.url = "/";
  auto reply =
      endpoint.service ? cluster.callService(*endpoint.service, request, stop) : callUrl(request, stop);
  if (!reply) reply.error().message = withoutAddress(reply.error().message, endpoint);
  return reply;
}

std::string withoutAddress(const std::string& text, const Endpoint& endpoint) {
  constexpr size_t shortestHidden = 4;
  const Url url =
      Url::parse(endpoint.service ? "http://service" + endpoint.service->path : endpoint.url.reveal())
          .value_or(Url{});
  std::vector<std::string> parts = absl::StrSplit(url.path + "/" + url.query, absl::ByAnyChar("/&="));
  parts.push_back(url.password);
  std::vector<std::pair<std::string, std::string>> masks;
  for (const std::string& part : parts) {
    if (part.size() >= shortestHidden) masks.emplace_back(part, secretMask);
  }
  return absl::StrReplaceAll(text, masks);
}

}  // namespace snp
