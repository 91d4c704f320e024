#include "kube/kubeconfig.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/crypto.h"
#include "base/text.h"
#include "kube/kubeconfig_files.h"
#include "net/json_view.h"
#include "net/url.h"
#include "net/user_file.h"

namespace snp {
namespace {

using Files = std::vector<KubeconfigFile>;

// A cluster, user or context, with the folder of the file that defines it.
struct Entry {
  std::string title;
  JsonView fields;
  std::string folder;

  std::string text(std::string_view key) const { return fields[key].scalar(); }
  bool flag(std::string_view key) const {
    const auto word = lowerCase(text(key));
    return word == "true" || word == "yes" || word == "on";
  }
  std::string resolve(const std::string& path) const {
    return path.empty() ? path : (std::filesystem::path(folder) / expandHome(path)).string();
  }
  tl::unexpected<Error> refuse(std::string_view why) const {
    return fail(ErrorKind::invalid, "the kubeconfig's {}: {}", title, why);
  }
};

// The first file that defines the name wins whole.
Result<Entry> findEntry(const Files& files, const std::string& kind, const std::string& name) {
  std::vector<std::string> known;
  for (const auto& file : files) {
    for (const auto item : JsonView(file.document)[kind + "s"].items()) {
      known.push_back(item["name"].scalar());
      if (known.back() == name) return Entry{fmt::format("{} \"{}\"", kind, name), item[kind], file.folder};
    }
  }
  std::ranges::replace(known, std::string(), std::string("one with no name"));
  return fail(ErrorKind::invalid, "the kubeconfig has no {} \"{}\". It has {}", kind, name,
              known.empty() ? "none" : listSome(known, 10));
}

Result<Entry> findContext(const Files& files, std::string name) {
  for (const auto& file : files) {
    if (name.empty()) name = JsonView(file.document)["current-context"].scalar();
  }
  if (!name.empty()) return findEntry(files, "context", name);
  if (std::ranges::all_of(files, [](const KubeconfigFile& file) { return file.document.empty(); })) {
    return fail(ErrorKind::invalid, "the kubeconfig is empty. Check the command that wrote it");
  }
  return fail(ErrorKind::invalid, "the kubeconfig has no current-context. Set it to the context to use");
}

// From the file that `key` names, or from `key`-data.
Result<std::string> readPem(const Entry& entry, const std::string& key) {
  const auto path = entry.text(key);
  const auto data = entry.text(key + "-data");
  if (!path.empty() && !data.empty()) return entry.refuse(fmt::format("set {0} or {0}-data, not both", key));
  if (path.empty() && data.empty()) return "";
  if (!path.empty()) {
    auto contents = readUserFile(entry.resolve(path));
    if (!contents) return entry.refuse(key + ": " + contents.error().message);
    if (contents->find("-----BEGIN ") == std::string::npos) return entry.refuse(key + " is not a PEM file");
    return contents;
  }
  auto pem = fromBase64(data).value_or("");
  if (pem.find("-----BEGIN ") == std::string::npos) return entry.refuse(key + "-data is not PEM in base64");
  return pem;
}

Result<> readCluster(const Entry& cluster, Kubeconfig& config) {
  SNP_LET(authority, readPem(cluster, "certificate-authority"));
  config.http.caCertificates = authority;
  config.http.insecure = cluster.flag("insecure-skip-tls-verify");
  if (config.http.insecure && !authority.empty()) {
    return cluster.refuse("set a certificate authority or insecure-skip-tls-verify, not both");
  }
  config.http.tlsServerName = cluster.text("tls-server-name");
  config.http.proxyUrl = cluster.text("proxy-url");
  const auto& proxy = config.http.proxyUrl;
  if (!proxy.empty() && !proxy.starts_with("http://") && !proxy.starts_with("https://") &&
      !proxy.starts_with("socks5://")) {
    return cluster.refuse("proxy-url must start with http://, https:// or socks5://");
  }
  const auto server = cluster.text("server");
  const auto url = Url::parse(server.find("://") == std::string::npos ? "https://" + server : server);
  if (server.empty() || !url) return cluster.refuse("server must be a URL such as https://host:6443");
  config.server = url->origin() + url->path;
  while (config.server.ends_with('/')) config.server.pop_back();
  return {};
}

Json clusterInfo(const Entry& cluster, const Kubeconfig& config) {
  Json info{{"server", config.server}};
  for (const char* key : {"tls-server-name", "proxy-url"}) {
    if (!cluster.text(key).empty()) info[key] = cluster.text(key);
  }
  if (config.http.insecure) info["insecure-skip-tls-verify"] = true;
  const auto& authority = config.http.caCertificates;
  if (!authority.empty()) info["certificate-authority-data"] = toBase64(authority);
  const auto extension = cluster.fields["extensions"].itemWith("name", "client.authentication.k8s.io/exec");
  info["config"] = parseJson(extension["extension"].dump()).value_or(Json());
  return info;
}

Result<ExecPlugin> readExec(const Entry& user, const Entry& cluster, const Kubeconfig& config) {
  const Entry exec{user.title, user.fields["exec"], user.folder};
  ExecPlugin plugin;
  plugin.apiVersion = exec.text("apiVersion");
  plugin.installHint = exec.text("installHint");
  if (plugin.apiVersion != "client.authentication.k8s.io/v1" &&
      plugin.apiVersion != "client.authentication.k8s.io/v1beta1") {
    return user.refuse("exec.apiVersion must be client.authentication.k8s.io/v1 or v1beta1");
  }
  if (exec.text("interactiveMode") == "Always") {
    return user.refuse("exec needs a terminal (interactiveMode: Always). Log in first, and set IfAvailable");
  }
  const auto program = exec.text("command");
  if (program.empty()) return user.refuse("exec.command is missing");
  auto& command = plugin.command;
  command.argv = exec.fields["args"].texts();
  command.argv.insert(command.argv.begin(),
                      program.find('/') == std::string::npos ? program : exec.resolve(program));
  for (const auto variable : exec.fields["env"].items()) {
    command.environment[variable["name"].scalar()] = variable["value"].scalar();
  }
  Json spec{{"interactive", false}};
  if (exec.flag("provideClusterInfo")) spec["cluster"] = clusterInfo(cluster, config);
  command.environment["KUBERNETES_EXEC_INFO"] =
      jsonText({{"apiVersion", plugin.apiVersion}, {"kind", "ExecCredential"}, {"spec", spec}});
  return plugin;
}

// The server wants a header per value, and HttpHeaders has one value per spelling of a name. Names are
// case-insensitive, so each value gets a spelling of its own.
void addRepeated(HttpHeaders& headers, const std::string& name, const std::vector<std::string>& values) {
  for (size_t index = 0; index < values.size(); ++index) {
    std::string spelling = name;
    size_t bits = index;
    for (char& letter : spelling) {
      if (std::islower(static_cast<unsigned char>(letter)) == 0) continue;
      if (bits % 2 == 1) letter = static_cast<char>(std::toupper(letter));
      bits /= 2;
    }
    headers[spelling] = values[index];
  }
}

Result<HttpHeaders> readImpersonation(const Entry& user) {
  HttpHeaders headers;
  if (!user.text("as-uid").empty()) headers["Impersonate-Uid"] = user.text("as-uid");
  addRepeated(headers, "Impersonate-Group", user.fields["as-groups"].texts());
  const auto extra = user.fields["as-user-extra"];
  for (const auto& key : extra.keys()) {
    addRepeated(headers, "Impersonate-Extra-" + urlEscape(key), extra[key].texts());
  }
  if (!user.text("as").empty()) {
    headers["Impersonate-User"] = user.text("as");
  } else if (!headers.empty()) {
    return user.refuse("as-groups, as-uid and as-user-extra need `as`");
  }
  return headers;
}

Result<> readCredentials(const Entry& user, const Entry& cluster, Kubeconfig& config) {
  if (user.fields["auth-provider"].present()) {
    return user.refuse(
        "auth-provider is not supported. Use an exec plugin, such as kubelogin or gke-gcloud-auth-plugin");
  }
  SNP_LET(certificate, readPem(user, "client-certificate"));
  SNP_LET(key, readPem(user, "client-key"));
  if (certificate.empty() != key.empty()) return user.refuse("a client certificate and its key go together");
  config.http.clientCertificate = certificate;
  config.http.clientKey = Secret(key);
  config.token = Secret(std::string(trim(user.text("token"))));
  config.tokenFile = user.resolve(user.text("tokenFile"));
  const bool hasToken = !config.token.empty() || !config.tokenFile.empty();
  if (!user.text("username").empty()) {
    if (hasToken) return user.refuse("set a token or a username, not both");
    config.basicAuth = Secret(toBase64(user.text("username") + ":" + Secret(user.text("password")).reveal()));
  }
  if (user.fields["exec"].present() && !hasToken && certificate.empty() && config.basicAuth.empty()) {
    SNP_LET(plugin, readExec(user, cluster, config));
    config.exec = std::move(plugin);
  }
  return {};
}

Result<> checkSelfContained(const Entry& entry) {
  for (const char* key : {"certificate-authority", "client-certificate", "client-key", "tokenFile", "exec"}) {
    if (!entry.fields[key].isObject() && entry.text(key).empty()) continue;
    return entry.refuse(
        fmt::format("{} is refused in a kubeconfig that a server sent. Set `kubeconfig`", key));
  }
  return {};
}

enum class Origin { user, server };

Result<Kubeconfig> select(const Files& files, const std::string& contextName, Origin origin) {
  SNP_LET(context, findContext(files, contextName));
  SNP_LET(cluster, findEntry(files, "cluster", context.text("cluster")));
  SNP_LET(user, context.text("user").empty() ? Entry() : findEntry(files, "user", context.text("user")));
  if (origin == Origin::server) {
    SNP_TRY(checkSelfContained(cluster));
    SNP_TRY(checkSelfContained(user));
  }
  Kubeconfig config{.clusterName = context.text("cluster")};
  SNP_TRY(readCluster(cluster, config));
  SNP_LET(impersonation, readImpersonation(user));
  config.impersonation = std::move(impersonation);
  // As in kubectl, credentials never travel in the clear.
  if (config.server.starts_with("https://")) SNP_TRY(readCredentials(user, cluster, config));
  return config;
}

}  // namespace

Result<Kubeconfig> loadKubeconfig(const std::string& text, const std::string& context) {
  SNP_LET(files, findKubeconfigFiles(text));
  return select(files, context, Origin::user);
}

Result<Kubeconfig> parseMintedKubeconfig(const Secret& contents, const std::string& context) {
  SNP_LET(file, parseKubeconfigFile(contents.reveal(), "the minted kubeconfig"));
  return select(Files{std::move(file)}, context, Origin::server);
}

}  // namespace snp
