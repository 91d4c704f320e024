#include "cloud/eks/sources.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "net/command.h"
#include "net/json.h"
#include "net/user_file.h"

namespace snp::eks {
namespace {

constexpr const char* taskHost = "169.254.170.2";
constexpr const char* relativeUriVariable = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
constexpr const char* fullUriVariable = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

Result<Credentials> whole(Credentials credentials) {
  if (credentials.keyId.empty() || credentials.secret.empty()) {
    return fail(ErrorKind::denied, "{} gave no AccessKeyId and SecretAccessKey", credentials.source);
  }
  return credentials;
}

Result<Credentials> fromJson(const std::string& text, const char* tokenKey, const std::string& source) {
  const Json reply = parseJson(text).value_or(Json());
  return whole({JsonView(reply)["AccessKeyId"].text(), Secret(JsonView(reply)["SecretAccessKey"].text()),
                Secret(JsonView(reply)[tokenKey].text()), parseTime(JsonView(reply)["Expiration"].text()),
                source});
}

Result<Secret> readToken(const std::string& path) {
  const auto text = readUserFile(path);
  if (!text) return fail(ErrorKind::denied, "cannot read the token for AWS: {}", text.error().message);
  return Secret(std::string(trim(*text)));
}

Result<Credentials> askSts(const Wire& wire, const std::string& action, const Role& role, Query parameters,
                           const Credentials* base, const std::string& by) {
  parameters["RoleArn"] = role.arn;
  parameters["RoleSessionName"] = role.sessionName.empty() ? "safenodepool" : role.sessionName;
  if (!role.durationSeconds.empty()) parameters["DurationSeconds"] = role.durationSeconds;
  const Request request = formRequest(fmt::format("assume role {} with {}", role.arn, by), stsService, action,
                                      std::move(parameters));
  SNP_LET(response, wire.send(request, base));
  if (!response.ok())
    return fail(ErrorKind::denied, "could not {}: {}", request.name, refusalIn(response).text);
  SNP_LET(document, wire.parseXml(request, response));
  const pugi::xml_node found =
      document.document_element().child((action + "Result").c_str()).child("Credentials");
  return whole({found.child_value("AccessKeyId"), Secret(found.child_value("SecretAccessKey")),
                Secret(found.child_value("SessionToken")), parseTime(found.child_value("Expiration")),
                fmt::format("role {}, assumed with {}", role.arn, by)});
}

// Off AWS nothing answers here, so the wait is short.
Result<std::string> askNearby(const Wire& wire, const std::string& source, HttpRequest request) {
  request.hasSecretPath = true;  // on ECS, whoever knows it gets the credentials
  request.skipsProxy = true;
  const auto attempt = [&](Duration timeout) {
    request.timeout = timeout;
    return wire.transport().send(request);
  };
  SNP_LET(response, sendWithRetries(wire.context(), {2s, 100ms, 1s, 2s}, {"ask " + source}, attempt));
  if (!response.ok()) return fail(ErrorKind::denied, "{} answers HTTP {}", source, response.status);
  return std::move(response.body);
}

}  // namespace

Result<Credentials> assumeRole(const Wire& wire, const Role& role, const Credentials& base) {
  Query parameters;
  if (!role.externalId.empty()) parameters["ExternalId"] = role.externalId;
  return askSts(wire, "AssumeRole", role, std::move(parameters), &base, base.source);
}

Result<Credentials> assumeWithWebIdentity(const Wire& wire, const Role& role, const std::string& tokenFile) {
  SNP_LET(token, readToken(tokenFile));
  return askSts(wire, "AssumeRoleWithWebIdentity", role, {{"WebIdentityToken", token.reveal()}}, nullptr,
                "the web identity in " + tokenFile);
}

Result<Credentials> fromProcess(const std::vector<std::string>& argv, const std::string& source) {
  const auto output = runCommand({argv});
  if (!output) return fail(ErrorKind::denied, "{}: {}", source, output.error().message);
  return fromJson(*output, "SessionToken", source);
}

bool inContainer() {
  return !environmentVariable(relativeUriVariable).empty() || !environmentVariable(fullUriVariable).empty();
}

Result<Credentials> fromContainer(const Wire& wire) {
  const std::string relative = environmentVariable(relativeUriVariable);
  HttpRequest request{"GET", relative.empty() ? environmentVariable(fullUriVariable)
                                              : fmt::format("http://{}{}", taskHost, relative)};
  // In plain text the token goes only to the agents of ECS and of EKS Pod Identity.
  const auto url = Url::parse(request.url);
  if (!url || !(url->scheme == "https" || url->loopback() || url->host == taskHost ||
                url->host == "169.254.170.23" || url->host == "[fd00:ec2::23]")) {
    return fail(ErrorKind::denied, "{} must lead to an https URL, to loopback or to the container agent",
                relative.empty() ? fullUriVariable : relativeUriVariable);
  }
  const std::string file = environmentVariable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
  SNP_LET(token, file.empty()
                     ? Result<Secret>(Secret(environmentVariable("AWS_CONTAINER_AUTHORIZATION_TOKEN")))
                     : readToken(file));
  if (!token.empty()) request.headers["Authorization"] = token.reveal();
  const std::string source = "the container's credential agent";
  SNP_LET(body, askNearby(wire, source, std::move(request)));
  return fromJson(body, "Token", source);
}

Result<Credentials> fromInstanceMetadata(const Wire& wire) {
  if (lowerCase(environmentVariable("AWS_EC2_METADATA_DISABLED")) == "true") {
    return fail(ErrorKind::denied, "AWS_EC2_METADATA_DISABLED turns instance metadata off");
  }
  const std::string named = environmentVariable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
  const auto url = Url::parse(named.empty() ? "http://169.254.169.254" : named);
  if (!url) return fail(ErrorKind::denied, "AWS_EC2_METADATA_SERVICE_ENDPOINT must be a URL");
  const std::string source = "the instance metadata";
  SNP_LET(token, askNearby(wire, source,
                           {"PUT",
                            url->origin() + "/latest/api/token",
                            {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}}}));
  HttpRequest request{"GET",
                      url->origin() + "/latest/meta-data/iam/security-credentials/",
                      {{"x-aws-ec2-metadata-token", Secret(token).reveal()}}};
  SNP_LET(role, askNearby(wire, source, request));
  request.url += trim(role);
  SNP_LET(body, askNearby(wire, source, request));
  return fromJson(body, "Token", source);
}

}  // namespace snp::eks
