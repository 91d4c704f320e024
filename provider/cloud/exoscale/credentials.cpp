#include "cloud/exoscale/credentials.h"

#include <toml++/toml.h>

#include <algorithm>

#include "base/text.h"
#include "cloud/names.h"
#include "net/command.h"
#include "net/url.h"
#include "net/user_file.h"

namespace snp::exoscale {
namespace {

constexpr size_t maxFileBytes = size_t{1} << 20U;
constexpr std::ptrdiff_t maxDotsInLine = 200;

struct Value {
  std::string text;
  std::string source;
};

Value firstSet(const std::string& configured, std::initializer_list<const char*> variables) {
  if (!trim(configured).empty()) return {std::string(trim(configured)), "the provider config"};
  for (const char* name : variables) {
    if (std::string text(trim(environmentVariable(name))); !text.empty()) return {std::move(text), name};
  }
  return {};
}

struct ConfigFile {
  std::string path;
  std::string text;
};

Result<ConfigFile> findConfigFile() {
  if (const std::string named = environmentVariable("EXOSCALE_CONFIG"); !named.empty()) {
    const auto text = readUserFile(named, maxFileBytes);
    if (!text) return fail(ErrorKind::denied, "EXOSCALE_CONFIG: {}", text.error().message);
    return ConfigFile{named, *text};
  }
  const std::string xdg = environmentVariable("XDG_CONFIG_HOME");
  const std::vector<std::string> folders = {(xdg.empty() ? "~/.config" : xdg) + "/exoscale",
                                            "~/Library/Application Support/exoscale", "~/.exoscale", "~",
                                            "."};
  for (const auto& folder : folders) {
    const std::string path = folder + "/exoscale.toml";
    const auto text = readUserFile(path, maxFileBytes);
    if (text) return ConfigFile{path, *text};
    if (!failedWith(text, ErrorKind::notFound)) return fail(text.error());
  }
  return fail(ErrorKind::denied,
              "found no Exoscale credentials and no exoscale.toml. Set exoscaleKey and exoscaleSecret in the "
              "provider "
              "config, or EXOSCALE_API_KEY and EXOSCALE_API_SECRET, or run `exo config`");
}

Result<toml::table> parseToml(const ConfigFile& file) {
  // toml++ limits the nesting of values, but not that of dotted keys.
  for (const auto& line : split(file.text, '\n')) {
    if (std::ranges::count(line, '.') > maxDotsInLine) {
      return fail(ErrorKind::invalid, "{} has a line with more than {} dots", file.path, maxDotsInLine);
    }
  }
  try {
    return toml::parse(file.text);
  } catch (const toml::parse_error& error) {
    // The parser's own words can quote a secret.
    return fail(ErrorKind::invalid, "{} is not valid TOML at line {}, column {}{}", file.path,
                error.source().begin.line, error.source().begin.column, syntaxHint(file.text));
  }
}

// The exo command ignores the case of keys.
toml::node_view<const toml::node> entry(const toml::table& table, std::string_view lowerCaseKey) {
  for (const auto& [key, value] : table) {
    if (lowerCase(key.str()) == lowerCaseKey) return toml::node_view<const toml::node>(value);
  }
  return {};
}

std::string textAt(const toml::table& table, std::string_view lowerCaseKey) {
  return std::string(trim(entry(table, lowerCaseKey).value_or(std::string())));
}

Result<const toml::table*> chooseAccount(const toml::table& root, const std::string& path, std::string name) {
  if (name.empty()) name = textAt(root, "defaultaccount");
  std::vector<std::string> names;
  if (const toml::array* accounts = entry(root, "accounts").as_array()) {
    for (const auto& node : *accounts) {
      const toml::table* account = node.as_table();
      if (account == nullptr) continue;
      names.push_back(textAt(*account, "name"));
      if (name.empty() ? accounts->size() == 1 : names.back() == name) return account;
    }
  }
  if (names.empty())
    return fail(ErrorKind::denied, "{} has no [[accounts]]. Run `exo config` to add one", path);
  return fail(ErrorKind::denied, "{} has no {}. Set exoscaleAccount to one of: {}", path,
              name.empty() ? "defaultAccount" : "account \"" + name + "\"", listSome(names, 10));
}

Result<std::string> secretOf(const toml::table& account) {
  const auto words = entry(account, "secretcommand");
  if (!words || (words.is_array() && words.as_array()->empty())) return textAt(account, "secret");
  if (!words.is_array() || !words.is_homogeneous(toml::node_type::string)) {
    return fail(ErrorKind::invalid, R"(it must be a list of strings, such as ["pass", "exoscale"])");
  }
  Command command;
  for (const auto& word : *words.as_array()) command.argv.push_back(word.value_or(std::string()));
  const auto output = runCommand(command);
  if (!output) return fail(ErrorKind::denied, "{}", output.error().message);
  return std::string(trim(*output));
}

Result<Credentials> fromConfigFile(const std::string& accountName) {
  SNP_LET(file, findConfigFile());
  SNP_LET(root, parseToml(file));
  SNP_LET(account, chooseAccount(root, file.path, accountName));
  const std::string source = fmt::format("account \"{}\" of {}", textAt(*account, "name"), file.path);
  const auto secret = secretOf(*account);
  if (!secret) return failWhile("the secretCommand of " + source, secret.error());
  const std::string key = textAt(*account, "key");
  if (key.empty() || secret->empty())
    return fail(ErrorKind::denied, "{} gives no {}", source, key.empty() ? "key" : "secret");
  return Credentials{key, Secret(*secret), source, false, textAt(*account, "endpoint")};
}

Result<Credentials> findKeyAndSecret(const Settings& settings) {
  const bool configured = !trim(settings.key).empty();
  if (!configured && !settings.account.empty()) return fromConfigFile(settings.account);
  const Value key = firstSet(settings.key, {"EXOSCALE_API_KEY", "EXOSCALE_KEY"});
  const Value secret =
      firstSet(settings.secret.reveal(), {"EXOSCALE_API_SECRET", "EXOSCALE_SECRET", "EXOSCALE_SECRET_KEY"});
  if (key.text.empty() && secret.text.empty()) return fromConfigFile(environmentVariable("EXOSCALE_ACCOUNT"));
  if (key.text.empty()) {
    return fail(ErrorKind::denied,
                "{} gives an Exoscale secret, but there is no key. Set exoscaleKey or EXOSCALE_API_KEY",
                secret.source);
  }
  if (secret.text.empty()) {
    return fail(ErrorKind::denied,
                "{} gives an Exoscale key, but there is no secret. Set exoscaleSecret or EXOSCALE_API_SECRET",
                key.source);
  }
  const std::string source = key.source == secret.source ? key.source : key.source + " and " + secret.source;
  return Credentials{key.text, Secret(secret.text), source, configured};
}

}  // namespace

Result<Credentials> findCredentials(const Settings& settings) {
  SNP_LET(credentials, findKeyAndSecret(settings));
  const Value endpoint = firstSet(settings.endpoint, {"EXOSCALE_API_ENDPOINT"});
  if (!endpoint.text.empty()) credentials.endpoint = endpoint.text;
  return credentials;
}

Result<std::string> baseUrlOf(const std::string& endpoint, const std::string& zone) {
  if (!isHostLabel(zone))
    return fail(ErrorKind::invalid, "exoscale.zone must be a zone's name, such as ch-gva-2");
  const std::string host = "api-" + zone + ".exoscale.com";
  auto url = Url::parse(endpoint.empty() ? "https://" + host : endpoint);
  if (!url || !url->query.empty() || (url->scheme != "https" && !url->loopback())) {
    return fail(ErrorKind::invalid,
                "the Exoscale endpoint must be an https URL with no query; http is only for loopback. Check "
                "exoscaleEndpoint, EXOSCALE_API_ENDPOINT and exoscale.toml");
  }
  // Another zone's API would say that the cluster does not exist.
  if (url->host.starts_with("api-") && url->host.ends_with(".exoscale.com")) url->host = host;
  while (url->path.ends_with('/')) url->path.pop_back();
  return url->origin() + (url->path.empty() ? "/v2" : url->path);
}

}  // namespace snp::exoscale
