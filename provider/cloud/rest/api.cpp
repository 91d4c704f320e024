#include "cloud/rest/api.h"

#include <nlohmann/json.hpp>

#include "net/retry.h"

namespace snp::rest {

std::optional<ErrorKind> Api::kindOf(const HttpResponse& response) const {
  if (response.status / 100 != 4) return std::nullopt;
  return dialect_.kindOf(response.status, parseJson(response.body).value_or(Json()));
}

Result<HttpResponse> Api::send(const Request& request, Effect effect, HttpOutcome& last) {
  RetryPolicy policy = RetryPolicy::of(context_);
  policy.singleTry = effect == Effect::writes;
  const Call call{request.name, Idempotency::repeatable, [&](const HttpResponse& response) {
                    return passingStatus(response.status) || kindOf(response) == ErrorKind::conflict;
                  }};
  for (bool isFirst = true;; isFirst = false) {
    SNP_LET(token, token_.get());
    HttpRequest http{request.method, request.url, request.headers, request.body};
    http.headers[dialect_.tokenHeader] = dialect_.tokenPrefix + token.value.reveal();
    if (request.method != "GET" && request.method != "DELETE")
      http.headers["Content-Type"] = "application/json";
    const auto attempt = [&](Duration timeout) {
      http.timeout = timeout;
      const auto once = [&] { return transport_->send(http); };
      return last = effect == Effect::writes ? sendWrite(context_, once) : once();
    };
    auto response = sendWithRetries(context_, policy, call, attempt);
    // A preview gives up soon on a cloud that does not answer, but one that throttles does answer.
    if (!response && last && last->status == 429 && context_.impatient && effect == Effect::reads)
      response = sendWithRetries(context_, RetryPolicy{}, call, attempt);
    if (!response || response->status != 401 || !isFirst) return response;
    token_.discard();
  }
}

Error Api::errorOf(const Request& request, const HttpResponse& response) {
  const std::string text = fmt::format("could not {}: {}", request.name, describeReply(response));
  const auto kind = kindOf(response);
  if (kind == ErrorKind::denied || (!kind && (response.status == 401 || response.status == 403))) {
    return {ErrorKind::denied,
            fmt::format("{}. The {} credentials came from {}; check {}", text, dialect_.cloud,
                        token_.get().value_or(Token{}).source,
                        response.status == 401 ? "that they are current"
                                               : "whose they are, and what their role allows")};
  }
  if (kind) return {*kind, text};
  return {ErrorKind::invalid, fmt::format("{}. This is not how {} answers: check the endpoint and any proxy",
                                          text, dialect_.cloud)};
}

Error Api::unexpectedReply(const Request& request) const {
  return {ErrorKind::unavailable,
          fmt::format("could not {}: the reply is not what {} sends. Check the endpoint and any proxy",
                      request.name, dialect_.cloud)};
}

Result<Json> Api::ask(const Request& request) {
  HttpOutcome last;
  SNP_LET(response, send(request, Effect::reads, last));
  if (!response.ok()) return fail(errorOf(request, response));
  auto body = parseJsonObject(response.body);
  return body ? body : fail(unexpectedReply(request));
}

Result<Json> Api::askIfAble(const Request& request) {
  auto reply = ask(request);
  const bool hasNoAnswer = failedWith(reply, ErrorKind::denied) ||
                           failedWith(reply, ErrorKind::unavailable) || failedWith(reply, ErrorKind::invalid);
  return hasNoAnswer ? Json() : reply;
}

Result<WriteAnswer> Api::write(const Request& request) {
  using Kind = WriteAnswer::Kind;
  HttpOutcome last = tl::unexpected(HttpFailure{.maybeReceived = false});
  auto response = send(request, Effect::writes, last);
  if (failedWith(response, ErrorKind::unavailable)) {
    return WriteAnswer{mayHaveActed(last) ? Kind::unclear : Kind::turnedAway, last.value_or(HttpResponse{}),
                       response.error().message};
  }
  if (!response) return fail(response.error());
  if (response->ok()) return WriteAnswer{Kind::taken, std::move(*response)};
  Error error = errorOf(request, *response);
  // A 404 for a write may be about anything that it names, so it proves nothing gone.
  if (error.kind != ErrorKind::denied) error.kind = ErrorKind::failed;
  return fail(error);
}

}  // namespace snp::rest
