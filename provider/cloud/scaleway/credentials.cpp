#include "cloud/scaleway/credentials.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/names.h"
#include "cloud/rest/token.h"
#include "kube/yaml.h"
#include "net/user_file.h"

namespace snp::scaleway {
namespace {

using rest::firstVariable;
using rest::Variable;

std::string configPath() {
  if (const Variable path = firstVariable({"SCW_CONFIG_PATH"}); path.isSet()) return path.value;
  const Variable folder = firstVariable({"XDG_CONFIG_HOME"});
  return (folder.isSet() ? folder.value : "~/.config") + "/scw/config.yaml";
}

// The file's own values, under those of the chosen profile.
Result<Credentials> fromFile(const std::string& configuredProfile) {
  const std::string path = configPath();
  const auto text = readUserFile(path);
  if (!text && !failedWith(text, ErrorKind::notFound))
    return fail(Error{ErrorKind::denied, text.error().message});
  const auto file = parseYamlOrJson(text.value_or("{}"));
  if (!file) return fail(ErrorKind::denied, "cannot read {}: {}", path, file.error().message);

  std::string name = configuredProfile.empty() ? firstVariable({"SCW_PROFILE"}).value : configuredProfile;
  if (name.empty()) name = JsonView(*file)["active_profile"].scalar();
  const JsonView profiles = JsonView(*file)["profiles"];
  // Going on without it could act in the wrong organization.
  if (!name.empty() && name != "default" && !profiles.contains(name)) {
    return fail(ErrorKind::denied, R"({} has no profile "{}"{})", path, name,
                profiles.keys().empty() ? "" : ". It has: " + listSome(profiles.keys(), 10));
  }
  const auto valueOf = [&](const char* key) {
    return (profiles[name].contains(key) ? profiles[name] : JsonView(*file))[key].text();
  };
  return Credentials{Secret(valueOf("secret_key")),
                     name.empty() ? path : fmt::format(R"(profile "{}" of {})", name, path),
                     valueOf("api_url")};
}

}  // namespace

Result<Credentials> findCredentials(const Settings& settings) {
  const Variable variable = settings.profile.empty() ? firstVariable({"SCW_SECRET_KEY"}) : Variable{};
  SNP_LET(found, fromFile(settings.profile));
  if (variable.isSet()) found = {Secret(variable.value), variable.name, found.endpoint};
  if (!settings.secretKey.empty())
    found = {Secret(std::string(trim(settings.secretKey.reveal()))), "scalewaySecretKey", found.endpoint};
  if (found.secretKey.empty()) {
    return fail(ErrorKind::denied,
                "found no Scaleway secret key in {}. Set scalewaySecretKey in the provider config or "
                "SCW_SECRET_KEY, or run `scw init`",
                found.source);
  }
  if (!isUuid(found.secretKey.reveal()))
    return fail(ErrorKind::denied,
                "the secret key from {} is not a UUID. The access key, which starts with SCW, is not needed",
                found.source);

  if (const Variable url = firstVariable({"SCW_API_URL"}); url.isSet()) found.endpoint = url.value;
  SNP_LET(endpoint, rest::baseUrlOf(found.endpoint.empty() ? "https://api.scaleway.com" : found.endpoint,
                                    "SCW_API_URL, or the profile's api_url,"));
  found.endpoint = endpoint;
  return std::move(found);
}

}  // namespace snp::scaleway
