#include "cloud/rest/token.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "net/retry.h"
#include "net/user_file.h"

namespace snp::rest {

Result<std::string> TokenClient::fetch(const HttpRequest& request, const std::string& source) const {
  if (!request.skipsProxy) SNP_TRY(baseUrlOf(request.url, "the token endpoint of " + source));
  const Call call{"get a token with " + source};
  SNP_LET(response, sendWithRetries(context_, RetryPolicy::of(context_), call, [&](Duration timeout) {
            HttpRequest timed = request;
            timed.timeout = timeout;
            return transport_->send(timed);
          }));
  if (!response.ok()) return fail(ErrorKind::denied, "could not {}: {}", call.name, describeReply(response));
  return std::move(response.body);
}

Result<Token> TokenClient::tokenIn(const std::string& body, const std::string& source) const {
  const Json reply = parseJson(body).value_or(Json());
  Token token{Secret(JsonView(reply)["access_token"].text()), std::nullopt, source};
  if (token.value.empty()) return fail(ErrorKind::denied, "the reply to {} holds no access token", source);
  // Azure's metadata services give numbers as text, and some only the time.
  if (const auto life = parseInteger(JsonView(reply)["expires_in"].scalar())) {
    token.expiry = now() + 1s * *life;
  } else if (const auto end = parseInteger(JsonView(reply)["expires_on"].scalar())) {
    token.expiry = WallTime(1s * *end);
  }
  return token;
}

Result<Token> TokenClient::ask(const HttpRequest& request, const std::string& source) const {
  SNP_LET(body, fetch(request, source));
  return tokenIn(body, source);
}

Result<Token> TokenClient::exchange(const std::string& url, const Query& form, const std::string& source,
                                    HttpHeaders headers) const {
  headers["Content-Type"] = "application/x-www-form-urlencoded";
  return ask({"POST", url, std::move(headers), queryString(form).substr(1)}, source);
}

Result<Token> TokenClient::probe(HttpRequest request, const std::string& source) const {
  request.timeout = 2s;
  const HttpOutcome outcome = transport_->send(request);
  if (!outcome) return fail(ErrorKind::denied, "no metadata service answers");
  return outcome->ok() ? tokenIn(outcome->body, source) : ask(request, source);
}

Variable firstVariable(const std::vector<const char*>& names) {
  for (const char* name : names) {
    Variable variable{name, std::string(trim(environmentVariable(name)))};
    if (variable.isSet()) return variable;
  }
  return {};
}

Result<Secret> readTokenFile(const std::string& path, const std::string& source) {
  const auto text = readUserFile(path);
  if (!text) return fail(ErrorKind::denied, "{}: {}", source, text.error().message);
  if (trim(*text).empty()) return fail(ErrorKind::denied, "{} is empty ({})", source, path);
  return Secret(std::string(trim(*text)));
}

Result<std::string> baseUrlOf(const std::string& url, const std::string& source) {
  const auto parsed = Url::parse(url);
  if (!parsed || (parsed->scheme != "https" && !parsed->loopback()))
    return fail(ErrorKind::invalid, "{} must be an https URL; http is only for loopback", source);
  std::string base = parsed->origin() + parsed->path;
  while (base.ends_with('/')) base.pop_back();
  return base;
}

}  // namespace snp::rest
