#include "kube/kubeconfig_files.h"

#include <filesystem>

#include "base/crypto.h"
#include "base/text.h"
#include "kube/yaml.h"
#include "net/user_file.h"

namespace snp {
namespace {

using Files = std::vector<KubeconfigFile>;

constexpr size_t mostBytes = size_t{8} << 20U;

bool looksLikeContents(std::string_view text) {
  return text.starts_with('{') || text.find('\n') != std::string_view::npos ||
         text.find(": ") != std::string_view::npos;
}

// Text that is neither contents nor a path may be a misplaced secret, which an error must not repeat.
bool safeToQuote(std::string_view paths) {
  constexpr size_t longestPlainPath = 200;
  constexpr size_t longestBareName = 20;
  const bool hasFolder = paths.find('/') != std::string_view::npos;
  return paths.size() <= (hasFolder ? longestPlainPath : longestBareName);
}

Result<KubeconfigFile> readFile(const std::string& path) {
  const auto contents = readUserFile(path, mostBytes);
  // The input is a secret, so the path shows masked, and would not tell which file is meant.
  if (!contents) return failWhile("kubeconfig", contents.error());
  SNP_LET(file, parseKubeconfigFile(*contents, "the kubeconfig " + path));
  std::error_code ignored;
  file.folder = std::filesystem::absolute(expandHome(path), ignored).parent_path().string();
  return std::move(file);
}

// As in kubectl, a list may name files that do not exist.
Result<Files> readFiles(const std::string& paths, std::string_view origin) {
  Files files;
  for (const auto& path : split(paths, ':')) {
    std::error_code problem;
    if (!std::filesystem::exists(expandHome(path), problem) && problem != std::errc::permission_denied)
      continue;
    SNP_LET(file, readFile(path));
    files.push_back(std::move(file));
  }
  if (!files.empty()) return files;
  if (fromBase64(paths).value_or("").find("clusters") != std::string::npos) {
    return fail(ErrorKind::invalid, "{} is in base64. Decode it first", origin);
  }
  return fail(ErrorKind::invalid, "{} names no file that exists{}. Give a kubeconfig's contents or its path",
              origin, safeToQuote(paths) ? " (" + paths + ")" : "");
}

// Stands in for a kubeconfig inside a pod. The token is read from its file, which the kubelet renews.
std::optional<KubeconfigFile> ownServiceAccount() {
  const std::string folder = "/var/run/secrets/kubernetes.io/serviceaccount";
  const std::string host = environmentVariable("KUBERNETES_SERVICE_HOST");
  const std::string port = environmentVariable("KUBERNETES_SERVICE_PORT");
  std::error_code ignored;
  if (host.empty() || port.empty() || !std::filesystem::exists(folder + "/token", ignored))
    return std::nullopt;
  const bool isIpv6 = host.find(':') != std::string::npos;
  const std::string server = fmt::format("https://{}:{}", isIpv6 ? "[" + host + "]" : host, port);
  const std::string name = "in-cluster";
  Json document = {{"current-context", name}};
  document["clusters"][0] = {{"name", name},
                             {"cluster", {{"server", server}, {"certificate-authority", "ca.crt"}}}};
  document["users"][0] = {{"name", name}, {"user", {{"tokenFile", "token"}}}};
  document["contexts"][0] = {{"name", name}, {"context", {{"cluster", name}, {"user", name}}}};
  return KubeconfigFile{folder, std::move(document)};
}

}  // namespace

Result<KubeconfigFile> parseKubeconfigFile(const std::string& contents, const std::string& origin) {
  if (contents.size() > mostBytes) {
    return fail(ErrorKind::invalid, "cannot read {}: it is larger than {} MiB", origin, mostBytes >> 20U);
  }
  auto document = parseYamlOrJson(contents);
  if (!document) return failWhile("cannot read " + origin, document.error());
  if (!document->is_object() && !document->is_null()) {
    return fail(ErrorKind::invalid, "cannot read {}: it is not a map of clusters, users and contexts",
                origin);
  }
  return KubeconfigFile{"", std::move(*document)};
}

Result<Files> findKubeconfigFiles(const std::string& text) {
  SNP_LET(decoded, decodeText(text));
  const std::string given(trim(decoded));
  if (looksLikeContents(given)) {
    SNP_LET(file, parseKubeconfigFile(decoded, "the kubeconfig"));
    return Files{std::move(file)};
  }
  if (!given.empty()) return readFiles(given, "the kubeconfig setting");
  const auto listed = environmentVariable("KUBECONFIG");
  if (!listed.empty()) return readFiles(listed, "KUBECONFIG");
  const std::string usual = "~/.kube/config";
  std::error_code problem;
  if (auto own = ownServiceAccount(); own && !std::filesystem::exists(expandHome(usual), problem) && !problem)
    return Files{std::move(*own)};
  return readFiles(usual, "no kubeconfig is set, and the default");
}

}  // namespace snp
