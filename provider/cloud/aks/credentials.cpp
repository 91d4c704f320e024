#include "cloud/aks/credentials.h"

#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "cloud/rest/signing_key.h"
#include "net/command.h"
#include "net/user_file.h"

namespace snp::aks {
namespace {

using rest::firstVariable;
using rest::Token;
using rest::Variable;

bool isTrue(const char* variable) {
  const std::string value = lowerCase(firstVariable({variable}).value);
  return value == "true" || value == "1";
}

class Flows {
 public:
  Flows(const Login& login, std::string resource) : login_(login), resource_(std::move(resource)) {
    const auto configured = [](const std::string& value, const std::vector<const char*>& variables) {
      return value.empty() ? firstVariable(variables).value : value;
    };
    tenant_ = configured(login.settings.tenantId, {"ARM_TENANT_ID", "AZURE_TENANT_ID"});
    client_ = configured(login.settings.clientId, {"ARM_CLIENT_ID", "AZURE_CLIENT_ID"});
  }

  Result<Token> first() const {
    if (!login_.settings.clientSecret.empty())
      return withSecret(login_.settings.clientSecret, "azureClientSecret");
    if (const Variable path = firstVariable({"ARM_CLIENT_CERTIFICATE_PATH", "AZURE_CLIENT_CERTIFICATE_PATH"});
        path.isSet())
      return withCertificate(path);
    if (const Variable secret = firstVariable({"ARM_CLIENT_SECRET", "AZURE_CLIENT_SECRET"}); secret.isSet())
      return withSecret(Secret(secret.value), secret.name);
    if (const Variable token = firstVariable({"ARM_OIDC_TOKEN"}); token.isSet())
      return withAssertion(Secret(token.value), token.name);
    if (const Variable path = firstVariable({"ARM_OIDC_TOKEN_FILE_PATH", "AZURE_FEDERATED_TOKEN_FILE"});
        path.isSet()) {
      SNP_LET(token, rest::readTokenFile(path.value, path.name));
      return withAssertion(token, path.name);
    }
    if (isTrue("ARM_USE_OIDC")) return fromPipeline();
    if (isTrue("ARM_USE_MSI")) return login_.client.ask(identityRequest(), "ARM_USE_MSI");

    auto loggedIn = fromCli();
    if (loggedIn) return loggedIn;
    auto managed = login_.client.probe(identityRequest(), "this machine's managed identity");
    if (managed) return managed;
    return fail(
        ErrorKind::denied,
        "found no Azure credentials: {}, and {}. Run `az login`, or set ARM_TENANT_ID, ARM_CLIENT_ID and "
        "ARM_CLIENT_SECRET",
        loggedIn.error().message, managed.error().message);
  }

 private:
  std::string tokenUrl() const {
    return fmt::format("{}/{}/oauth2/v2.0/token", login_.authority, urlEscape(tenant_));
  }

  Result<Token> asApplication(Query form, const std::string& source) const {
    if (tenant_.empty() || client_.empty()) {
      return fail(ErrorKind::denied, "{} needs a {} too. Set {}", source,
                  tenant_.empty() ? "tenant" : "client id",
                  tenant_.empty() ? "azureTenantId, ARM_TENANT_ID or AZURE_TENANT_ID"
                                  : "azureClientId, ARM_CLIENT_ID or AZURE_CLIENT_ID");
    }
    form.insert(
        {{"grant_type", "client_credentials"}, {"client_id", client_}, {"scope", resource_ + "/.default"}});
    return login_.client.exchange(tokenUrl(), form, source);
  }

  Result<Token> withSecret(const Secret& secret, const std::string& source) const {
    return asApplication({{"client_secret", secret.reveal()}}, source);
  }

  Result<Token> withAssertion(const Secret& assertion, const std::string& source) const {
    return asApplication({{"client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
                          {"client_assertion", assertion.reveal()}},
                         source);
  }

  Result<Token> withCertificate(const Variable& path) const {
    const auto bytes = readUserBytes(path.value);
    if (!bytes) return fail(ErrorKind::denied, "{}: {}", path.name, bytes.error().message);
    const Secret password(
        firstVariable({"ARM_CLIENT_CERTIFICATE_PASSWORD", "AZURE_CLIENT_CERTIFICATE_PASSWORD"}).value);
    const auto key = rest::SigningKey::parse(*bytes, password);
    if (!key) return failWhile(path.name, key.error());
    if (!key->hasCertificate())
      return fail(ErrorKind::denied, "{} holds a key, but not its certificate", path.name);
    const int64_t now = login_.client.now().time_since_epoch() / 1s;
    SNP_LET(assertion, key->sign(Json::object(), {{"aud", tokenUrl()},
                                                  {"iss", client_},
                                                  {"sub", client_},
                                                  {"jti", randomId()},
                                                  {"iat", now},
                                                  {"exp", now + 600}}));
    return withAssertion(assertion, path.name);
  }

  // Such a token lasts minutes, so each renewal asks for another.
  Result<Token> fromPipeline() const {
    const Variable url = firstVariable({"ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL"});
    const Secret bearer(firstVariable({"ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN"}).value);
    if (!url.isSet() || bearer.empty()) {
      return fail(
          ErrorKind::denied,
          "ARM_USE_OIDC is set, but there is no token. Set ARM_OIDC_TOKEN, or on GitHub give the job the "
          "permission id-token: write");
    }
    const char* separator = url.value.find('?') == std::string::npos ? "?" : "&";
    SNP_LET(body, login_.client.fetch(
                      {.url = url.value + separator + "audience=" + urlEscape("api://AzureADTokenExchange"),
                       .headers = {{"Authorization", "Bearer " + bearer.reveal()}}},
                      url.name));
    return withAssertion(Secret(JsonView(parseJson(body).value_or(Json()))["value"].text()), url.name);
  }

  HttpRequest identityRequest() const {
    Query query{{"api-version", "2018-02-01"}, {"resource", resource_}};
    if (!client_.empty()) query["client_id"] = client_;
    // App Service and Container Apps have an agent of their own.
    const Variable agent = firstVariable({"IDENTITY_ENDPOINT"});
    if (const Secret header(firstVariable({"IDENTITY_HEADER"}).value); agent.isSet() && !header.empty()) {
      query["api-version"] = "2019-08-01";
      return {.url = agent.value + queryString(query),
              .headers = {{"X-IDENTITY-HEADER", header.reveal()}},
              .skipsProxy = true};
    }
    std::string url = firstVariable({"ARM_MSI_ENDPOINT"}).value;
    if (url.empty()) {
      const Variable host = firstVariable({"AZURE_POD_IDENTITY_AUTHORITY_HOST"});
      url = (host.isSet() ? host.value : "http://169.254.169.254") + "/metadata/identity/oauth2/token";
    }
    return {.url = url + queryString(query), .headers = {{"Metadata", "true"}}, .skipsProxy = true};
  }

  Result<Token> fromCli() const {
    // The subscription selects the tenant, where a user has several.
    SNP_LET(output, runCommand({{"az", "account", "get-access-token", "--output", "json", "--resource",
                                 resource_, "--subscription", login_.subscription}}));
    const Json reply = parseJson(output).value_or(Json());
    Token token{Secret(JsonView(reply)["accessToken"].text()), login_.client.now() + 5min, "`az login`"};
    if (token.value.empty()) return fail(ErrorKind::denied, "`az` printed no access token");
    // Older versions give only a local time, with no zone.
    if (const auto end = JsonView(reply)["expires_on"].wholeNumber()) token.expiry = WallTime(1s * *end);
    return token;
  }

  const Login& login_;
  std::string resource_;
  std::string tenant_;
  std::string client_;
};

Result<Endpoints> endpointsOfEnvironment(const rest::TokenClient& client) {
  if (const Variable host = firstVariable({"ARM_METADATA_HOSTNAME"}); host.isSet()) {
    SNP_LET(body,
            client.fetch({.url = "https://" + host.value + "/metadata/endpoints?api-version=2022-09-01"},
                         host.name));
    const Json reply = parseJson(body).value_or(Json());
    return Endpoints{JsonView(reply)["resourceManager"].text(),
                     JsonView(reply)["authentication"]["loginEndpoint"].text()};
  }
  const std::string name = lowerCase(firstVariable({"ARM_ENVIRONMENT"}).value);
  if (name.empty() || name == "public")
    return Endpoints{"https://management.azure.com", "https://login.microsoftonline.com"};
  if (name == "usgovernment")
    return Endpoints{"https://management.usgovcloudapi.net", "https://login.microsoftonline.us"};
  if (name == "china")
    return Endpoints{"https://management.chinacloudapi.cn", "https://login.chinacloudapi.cn"};
  return fail(
      ErrorKind::invalid,
      "ARM_ENVIRONMENT must be public, usgovernment or china. For another, set ARM_METADATA_HOSTNAME");
}

}  // namespace

Result<Endpoints> findEndpoints(const rest::TokenClient& client) {
  SNP_LET(found, endpointsOfEnvironment(client));
  if (const Variable host = firstVariable({"AZURE_AUTHORITY_HOST"}); host.isSet())
    found.authority = host.value.find("://") == std::string::npos ? "https://" + host.value : host.value;
  SNP_LET(resourceManager,
          rest::baseUrlOf(found.resourceManager, "the resource manager that ARM_METADATA_HOSTNAME names"));
  SNP_LET(authority, rest::baseUrlOf(found.authority, "AZURE_AUTHORITY_HOST"));
  return Endpoints{resourceManager, authority};
}

Result<rest::Token> Login::tokenFor(const std::string& resource) const {
  return Flows(*this, resource).first();
}

}  // namespace snp::aks
