#include "cloud/exoscale/api.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "net/printable.h"

namespace snp::exoscale {
namespace {

using Kind = WriteOutcome::Kind;

constexpr Duration signatureLife = 10min;

bool mentions(const HttpResponse& response, std::initializer_list<std::string_view> phrases) {
  const std::string text = lowerCase(errorMessageIn(response.body));
  return std::ranges::any_of(phrases, [&](auto phrase) { return text.find(phrase) != std::string::npos; });
}

// A 403 also means a forbidden call, or a locked pool.
bool rejectsKey(const HttpResponse& response) {
  return response.status == 401 ||
         (response.status == 403 &&
          mentions(response, {"signature", "invalid key", "api key", "credential", "expired"}));
}

bool saysBusy(const HttpResponse& response) {
  return response.status / 100 == 4 && mentions(response, {"already being", "is busy", "in progress"});
}

bool inApiForm(const HttpResponse& response) {
  const auto body = parseJson(response.body);
  return body && body->is_object() && !errorMessageIn(response.body).empty();
}

// The API states its wait in the body.
void addRetryAfter(HttpResponse& response) {
  const Json body = parseJson(response.body).value_or(Json());
  const Json& seconds = member(body, "retry_after");
  if (seconds.is_number())
    response.headers.emplace("retry-after", fmt::format("{:.0f}", std::ceil(seconds.get<double>())));
}

// A 404 for a write may be about anything that it names, so it proves nothing gone.
Error neverNotFound(Error error) {
  if (error.kind == ErrorKind::notFound) error.kind = ErrorKind::invalid;
  return error;
}

WriteOutcome failureOf(const Request& request, JsonView operation) {
  const std::string& reason = operation["reason"].text();
  std::vector<std::string> causes = {withoutLineBreaks(operation["message"].text()),
                                     reason.empty() ? "" : "(" + reason + ")"};
  std::erase(causes, "");
  const std::string message =
      fmt::format("could not {}: Exoscale's operation {} {}{}{}", request.name, operation["id"].text(),
                  operation["state"].text() == "timeout" ? "timed out" : "failed", causes.empty() ? "" : ": ",
                  join(causes, " "));
  return {reason == "busy" ? Kind::busy : Kind::failed, {ErrorKind::failed, message}};
}

}  // namespace

std::string authorization(const Credentials& credentials, const std::string& basePath, const Request& request,
                          WallTime expires) {
  std::vector<std::string> names;
  std::string values;
  for (const auto& [name, value] : request.query) {
    names.push_back(name);
    values += value;
  }
  const int64_t seconds = expires.time_since_epoch() / 1s;
  const std::string message = fmt::format("{} {}{}\n{}\n{}\n\n{}", request.method, basePath, request.path,
                                          request.body, values, seconds);
  return fmt::format("EXO2-HMAC-SHA256 credential={}{},expires={},signature={}", credentials.key,
                     names.empty() ? "" : ",signed-query-args=" + join(names, ";"), seconds,
                     toBase64(hmacSha256(credentials.secret.reveal(), message)));
}

Api::Api(std::unique_ptr<HttpTransport> transport, std::string baseUrl, Credentials credentials,
         CredentialSource renew, const Context& context)
    : transport_(std::move(transport)),
      baseUrl_(std::move(baseUrl)),
      basePath_(Url::parse(baseUrl_).value_or(Url{}).path),
      renew_(std::move(renew)),
      context_(context),
      credentials_(std::move(credentials)) {}

Credentials Api::credentials() const {
  const std::lock_guard lock(mutex_);
  return credentials_;
}

HttpOutcome Api::sendOnce(const Request& request, Effect effect, const Credentials& credentials,
                          Duration timeout) {
  HttpRequest http{
      request.method, baseUrl_ + request.path + queryString(request.query), {}, request.body, timeout};
  http.headers["Accept"] = "application/json";
  http.headers["Authorization"] =
      authorization(credentials, basePath_, request, context_.clock.wallNow() + signatureLife);
  if (!request.body.empty()) http.headers["Content-Type"] = "application/json";
  const auto send = [&] { return transport_->send(http); };
  HttpOutcome outcome = effect == Effect::writes ? sendWrite(context_, send) : send();
  if (outcome && outcome->status == 429) addRetryAfter(*outcome);
  return outcome;
}

HttpOutcome Api::sendWithFreshKey(const Request& request, Effect effect, Duration timeout) {
  const Credentials used = credentials();
  HttpOutcome outcome = sendOnce(request, effect, used, timeout);
  if (!outcome || !rejectsKey(*outcome)) return outcome;
  const auto renewed = renew_();
  if (!renewed)
    context_.reporter.warn("Could not read the Exoscale credentials again: " + renewed.error().message);
  if (!renewed || (renewed->key == used.key && renewed->secret == used.secret)) return outcome;
  {
    const std::lock_guard lock(mutex_);
    credentials_ = *renewed;
  }
  return sendOnce(request, effect, *renewed, timeout);
}

Error Api::unexpectedReply(const Request& request) const {
  return {ErrorKind::unavailable, fmt::format("could not {}: the reply from {} is not what Exoscale's API "
                                              "sends. Check the endpoint and any proxy",
                                              request.name, baseUrl_)};
}

Result<Json> Api::read(const Request& request, const HttpResponse& response) const {
  if (response.ok()) {
    auto body = parseJsonObject(response.body);
    if (body) return body;
    return fail(ErrorKind::unavailable, "{}. It is {}", unexpectedReply(request).message,
                body.error().message);
  }
  const std::string text = fmt::format("could not {}: {}", request.name, describeReply(response));
  if (response.status == 403 && mentions(response, {"locked by"}))
    return fail(ErrorKind::blocked, "{}", text);
  if (response.status == 401 || response.status == 403) {
    return fail(
        ErrorKind::denied, "{}. The Exoscale credentials came from {}; check {}", text, credentials().source,
        rejectsKey(response) ? "the key, the secret and this machine's clock" : "what their IAM role allows");
  }
  if (!inApiForm(response)) {
    return fail(ErrorKind::invalid,
                "{}. This is not how Exoscale's API answers: check the endpoint {} and any proxy", text,
                baseUrl_);
  }
  if (response.status == 404) return fail(ErrorKind::notFound, "{}", text);
  return fail(response.status == 409 ? ErrorKind::conflict : ErrorKind::invalid, "{}", text);
}

Result<Json> Api::ask(const Request& request) {
  SNP_LET(response,
          sendWithRetries(context_, RetryPolicy::of(context_), {request.name}, [&](Duration timeout) {
            return sendWithFreshKey(request, Effect::reads, timeout);
          }));
  return read(request, response);
}

Result<Json> Api::list(const Request& request, const std::string& key) {
  const auto reply = ask(request);
  if (failedWith(reply, ErrorKind::notFound)) {
    return fail(ErrorKind::invalid, "{}. Check the endpoint {}", reply.error().message, baseUrl_);
  }
  if (!reply) return fail(reply.error());
  if (!member(*reply, key).is_array()) return fail(unexpectedReply(request));
  return member(*reply, key);
}

WriteOutcome Api::write(const Request& request) {
  bool inDoubt = false;
  const auto attempt = [&](Duration timeout) {
    HttpOutcome outcome = sendWithFreshKey(request, Effect::writes, timeout);
    // A server that says when to come back has turned the request away. In doubt, a removal closes the way
    // back.
    const bool isTurnedAway = outcome && outcome->status == 503 && outcome->headers.contains("retry-after");
    inDoubt = mayHaveActed(outcome) && !(request.singleTry && isTurnedAway);
    return outcome;
  };
  RetryPolicy policy = RetryPolicy::of(context_);
  policy.singleTry = request.singleTry;
  const auto response = sendWithRetries(context_, policy, {request.name, Idempotency::once}, attempt);
  if (!response && inDoubt) return {Kind::lost, response.error()};
  if (!response) {
    const bool mayPass = request.singleTry && response.error().kind == ErrorKind::unavailable;
    return {mayPass ? Kind::busy : Kind::failed, response.error()};
  }
  auto operation = read(request, *response);
  if (operation) return await(request, std::move(*operation));
  if (response->ok()) return {Kind::lost, operation.error()};
  return {saysBusy(*response) ? Kind::busy : Kind::refused, neverNotFound(operation.error())};
}

WriteOutcome Api::await(const Request& request, Json operation) {
  const std::string id = JsonView(operation)["id"].text();
  if (id.empty()) return {Kind::lost, unexpectedReply(request)};
  const auto hasEnded = [&] {
    const std::string& state = JsonView(operation)["state"].text();
    return state == "success" || state == "failure" || state == "timeout";
  };
  const auto ended = pollUntil(
      context_, fmt::format("Exoscale's operation {} to {}", id, request.name), polling,
      [&]() -> Result<bool> {
        if (hasEnded()) return true;
        SNP_LET(polled, ask({"follow the operation to " + request.name, "/operation/" + urlEscape(id)}));
        operation = std::move(polled);
        return hasEnded();
      });
  // The write was accepted, so only a forgotten operation leaves it open whether to send it again.
  if (!ended)
    return {failedWith(ended, ErrorKind::notFound) ? Kind::lost : Kind::failed, neverNotFound(ended.error())};
  if (JsonView(operation)["state"].text() != "success") return failureOf(request, operation);
  return {Kind::done, {}, JsonView(operation)["reference"]["id"].text()};
}

}  // namespace snp::exoscale
