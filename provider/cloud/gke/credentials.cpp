#include "cloud/gke/credentials.h"

#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "cloud/rest/signing_key.h"
#include "net/command.h"
#include "net/user_file.h"

namespace snp::gke {
namespace {

using rest::firstVariable;
using rest::Token;
using rest::TokenClient;
using rest::Variable;

constexpr const char* cloudScope = "https://www.googleapis.com/auth/cloud-platform";
// Without it, the cluster knows the caller only by a number, which no RoleBinding names.
constexpr const char* emailScope = "https://www.googleapis.com/auth/userinfo.email";

Result<Token> impersonate(const TokenClient& client, const Token& base, const std::string& url,
                          const std::vector<std::string>& delegates = {}) {
  const Json body = {{"scope", {cloudScope, emailScope}}, {"lifetime", "3600s"}, {"delegates", delegates}};
  const std::string source = base.source + ", impersonating a service account";
  SNP_LET(text, client.fetch({"POST",
                              url,
                              {{"Authorization", "Bearer " + base.value.reveal()},
                               {"Content-Type", "application/json"}},
                              jsonText(body)},
                             source));
  const Json reply = parseJson(text).value_or(Json());
  Token token{Secret(JsonView(reply)["accessToken"].text()), JsonView(reply)["expireTime"].time(), source};
  if (token.value.empty()) return fail(ErrorKind::denied, "the reply to {} holds no access token", source);
  return token;
}

// One of the JSON files that gcloud and the console make.
class CredentialFile {
 public:
  CredentialFile(const TokenClient& client, JsonView file, std::string source)
      : client_(client), file_(file), source_(std::move(source)) {}

  Result<Token> token() const {
    if (file_["type"].text() != "impersonated_service_account") return ownToken();
    SNP_LET(base, CredentialFile(client_, file_["source_credentials"], source_).ownToken());
    return impersonate(client_, base, file_["service_account_impersonation_url"].text(),
                       file_["delegates"].texts());
  }

 private:
  Result<Token> ownToken() const {
    const std::string& type = file_["type"].text();
    if (type == "service_account") return byKey();
    if (type == "external_account") return byFederation();
    if (type != "authorized_user" && type != "external_account_authorized_user") {
      return fail(ErrorKind::denied,
                  "{} is neither a service account's key, nor a file that `gcloud auth` or "
                  "`gcloud iam` has written",
                  source_);
    }
    Query form{{"grant_type", "refresh_token"}, {"refresh_token", secret("refresh_token")}};
    if (type == "authorized_user") {
      form.insert({{"client_id", file_["client_id"].text()}, {"client_secret", secret("client_secret")}});
      return client_.exchange(tokenUrl(), form, source_);
    }
    const Secret login(toBase64(file_["client_id"].text() + ":" + secret("client_secret")));
    return client_.exchange(file_["token_url"].text(), form, source_,
                            {{"Authorization", "Basic " + login.reveal()}});
  }

  std::string secret(const char* key) const { return Secret(file_[key].text()).reveal(); }

  std::string tokenUrl() const {
    return file_.contains("token_uri") ? file_["token_uri"].text() : usualTokenUrl;
  }

  Result<Token> byKey() const {
    const auto key = rest::SigningKey::parse(secret("private_key"));
    if (!key) return failWhile("the private_key of " + source_, key.error());
    const int64_t now = client_.now().time_since_epoch() / 1s;
    SNP_LET(assertion, key->sign({{"kid", file_["private_key_id"].text()}},
                                 {{"iss", file_["client_email"].text()},
                                  {"aud", usualTokenUrl},
                                  {"scope", fmt::format("{} {}", cloudScope, emailScope)},
                                  {"iat", now},
                                  {"exp", now + 3600}}));
    return client_.exchange(
        tokenUrl(),
        {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"}, {"assertion", assertion.reveal()}},
        source_);
  }

  Result<Secret> subjectToken() const {
    const JsonView from = file_["credential_source"];
    const std::string source = "the credential_source of " + source_;
    if (from.contains("environment_id") || (!from.contains("file") && !from.contains("url"))) {
      return fail(ErrorKind::denied,
                  "{} is neither a file nor a URL. Run `gcloud auth login --cred-file` with it, and unset "
                  "the variable",
                  source);
    }
    HttpRequest request{.url = from["url"].text(), .headers = from["headers"].textMap()};
    for (const auto& [name, value] : request.headers) {
      if (value.starts_with("Bearer ")) std::ignore = Secret(value.substr(value.find(' ') + 1));
    }
    // Azure's metadata service is such a source.
    request.skipsProxy = request.url.starts_with("http://169.254.");
    SNP_LET(text, from.contains("file") ? rest::readTokenFile(from["file"].text(), source)
                                        : client_.fetch(request, source).map([](const std::string& body) {
                                            return Secret(std::string(trim(body)));
                                          }));
    if (from["format"]["type"].text() != "json") return text;
    const Json object = parseJson(text.reveal()).value_or(Json());
    return Secret(JsonView(object)[from["format"]["subject_token_field_name"].text()].text());
  }

  Result<Token> byFederation() const {
    SNP_LET(subject, subjectToken());
    const std::string& impersonation = file_["service_account_impersonation_url"].text();
    Query form{{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
               {"audience", file_["audience"].text()},
               {"scope", cloudScope},
               {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
               {"subject_token", subject.reveal()},
               {"subject_token_type", file_["subject_token_type"].text()}};
    if (file_.contains("workforce_pool_user_project"))
      form["options"] = jsonText({{"userProject", file_["workforce_pool_user_project"].text()}});
    SNP_LET(token, client_.exchange(file_["token_url"].text(), form, source_));
    return impersonation.empty() ? token : impersonate(client_, token, impersonation);
  }

  static constexpr const char* usualTokenUrl = "https://oauth2.googleapis.com/token";

  const TokenClient& client_;
  JsonView file_;
  std::string source_;
};

Result<Token> fromText(const TokenClient& client, const std::string& text, const std::string& source) {
  const auto file = parseJsonObject(text);
  if (!file) return fail(ErrorKind::denied, "{} is {}{}", source, file.error().message, syntaxHint(text));
  return CredentialFile(client, *file, source).token();
}

Result<Token> fromTextOrPath(const TokenClient& client, const std::string& given, const std::string& source) {
  SNP_LET(value, decodeText(given));
  if (trim(value).starts_with('{')) return fromText(client, value, source);
  const auto text = readUserFile(std::string(trim(value)));
  // It may be a key in a form that we do not know, such as base64, so it is not quoted.
  if (!text)
    return fail(ErrorKind::denied, "{} is neither JSON nor the path of a file that can be read", source);
  return fromText(client, *text, source);
}

// The same command that kubectl's plugin runs, which also gives the token's end.
Result<Token> fromGcloud() {
  SNP_LET(output, runCommand({{"gcloud", "config", "config-helper", "--format=json"}}));
  const Json reply = parseJson(output).value_or(Json());
  const JsonView credential = JsonView(reply)["credential"];
  Token token{Secret(credential["access_token"].text()), credential["token_expiry"].time(),
              "`gcloud auth login`"};
  if (token.value.empty()) return fail(ErrorKind::denied, "`gcloud` printed no access token");
  return token;
}

Result<Token> ownToken(const TokenClient& client, const Settings& settings) {
  if (!settings.credentials.empty())
    return fromTextOrPath(client, settings.credentials.reveal(), "googleCredentials");
  if (const Variable token = firstVariable({"GOOGLE_OAUTH_ACCESS_TOKEN", "CLOUDSDK_AUTH_ACCESS_TOKEN"});
      token.isSet())
    return Token{Secret(token.value), std::nullopt, token.name};
  const Variable given = firstVariable({"GOOGLE_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON",
                                        "GCLOUD_KEYFILE_JSON", "GOOGLE_APPLICATION_CREDENTIALS"});
  if (given.isSet()) return fromTextOrPath(client, given.value, given.name);

  const Variable folder = firstVariable({"CLOUDSDK_CONFIG"});
  const std::string path =
      (folder.isSet() ? folder.value : "~/.config/gcloud") + "/application_default_credentials.json";
  const auto defaults = readUserFile(path);
  if (defaults) return fromText(client, *defaults, path);
  if (!failedWith(defaults, ErrorKind::notFound))
    return fail(Error{ErrorKind::denied, defaults.error().message});

  auto loggedIn = fromGcloud();
  if (loggedIn) return loggedIn;
  const Variable host = firstVariable({"GCE_METADATA_HOST"});
  auto own =
      client.probe({.url = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                                       host.isSet() ? host.value : "169.254.169.254"),
                    .headers = {{"Metadata-Flavor", "Google"}},
                    .skipsProxy = true},
                   "this machine's service account");
  if (own) return own;
  return fail(ErrorKind::denied,
              "found no Google credentials: {}, and {}. Run `gcloud auth application-default login`, or set "
              "GOOGLE_APPLICATION_CREDENTIALS",
              loggedIn.error().message, own.error().message);
}

}  // namespace

Result<std::string> endpointOf(const char* variable, const std::string& usual) {
  const Variable named = firstVariable({variable});
  return named.isSet() ? rest::baseUrlOf(named.value, variable) : usual;
}

Result<Token> findToken(const TokenClient& client, const Settings& settings) {
  SNP_LET(own, ownToken(client, settings));
  const std::string account = settings.impersonated.empty()
                                  ? firstVariable({"GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"}).value
                                  : settings.impersonated;
  if (account.empty()) return own;
  SNP_LET(endpoint,
          endpointOf("GOOGLE_IAM_CREDENTIALS_CUSTOM_ENDPOINT", "https://iamcredentials.googleapis.com/v1"));
  return impersonate(
      client, own,
      fmt::format("{}/projects/-/serviceAccounts/{}:generateAccessToken", endpoint, urlEscape(account)));
}

}  // namespace snp::gke
