#include <filesystem>
#include <fstream>

#include "base/crypto.h"
#include "kube/scripted_server.h"

namespace snp {
namespace {

// Ends at 2027-01-15T09:00:00Z, an hour after the fake clock starts.
constexpr const char* expiringToken = "e30.eyJleHAiOjE4MDAwMDM2MDB9.sig";

struct WithFiles : ScriptedWorld {
  WithFiles() { std::filesystem::create_directories(folder / "sub"); }
  ~WithFiles() {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  std::string write(const std::string& name, const std::string& contents) const {
    std::ofstream(folder / name, std::ios::binary) << contents;
    return (folder / name).string();
  }

  // The Authorization header of the last request that a call makes.
  std::string authorization(KubeApi& api) {
    server->on("GET /version", reply("{}"));
    REQUIRE(api.send({.path = "/version"}));
    return server->seen("GET /version").back().headers["Authorization"];
  }

  std::filesystem::path folder = std::filesystem::temp_directory_path() / ("kubeconfig-" + randomId());
};

std::string refusal(const std::string& text) {
  const auto config = loadKubeconfig(text, "");
  REQUIRE(failedWith(config, ErrorKind::invalid));
  return config.error().message;
}

TEST_CASE_FIXTURE(WithFiles,
                  "in a list of kubeconfigs the first definition wins, with paths relative to it") {
  write("sub/ca.pem", "-----BEGIN CERTIFICATE-----");
  const auto first = write("sub/one", R"({"clusters":[{"name":"k","cluster":{"server":"https://one/k8s/",
      "certificate-authority":"ca.pem","tls-server-name":"api","proxy-url":"socks5://p:1"}}]})");
  const auto second = write("two", kubeconfigWith("token: 0123456"));
  const auto config = loadKubeconfig(first + ":" + (folder / "absent").string() + ":" + second, "").value();
  CHECK(config.server == "https://one/k8s");
  CHECK(config.http.caCertificates == "-----BEGIN CERTIFICATE-----");
  CHECK(config.http.tlsServerName == "api");
  CHECK(config.http.proxyUrl == "socks5://p:1");
  CHECK(config.token.reveal() == "0123456");
}

TEST_CASE_FIXTURE(WithFiles, "a kubeconfig may be saved as Windows editors do") {
  std::string windows = "\xFF\xFE";
  for (const char c : kubeconfigWith("token: from-windows")) {
    if (c == '\n') windows += {'\r', '\0'};
    windows += {c, '\0'};
  }
  CHECK(loadKubeconfig(write("config", windows), "").value().token.reveal() == "from-windows");
  CHECK(loadKubeconfig("\xEF\xBB\xBF" + kubeconfigWith("<<: {token: merged}"), "").value().token.reveal() ==
        "merged");
}

TEST_CASE("a bad kubeconfig is refused with its cause, and is never quoted") {
  CHECK(has(refusal(kubeconfigWith("auth-provider: {name: gcp}")), "auth-provider is not supported"));
  CHECK(has(refusal(kubeconfigWith("client-key: a, client-key-data: b")), "not both"));
  CHECK(has(refusal(kubeconfigWith("", "certificate-authority-data: '%%'")), "not PEM"));
  CHECK(has(refusal(kubeconfigWith("as-groups: [a]")), "need `as`"));
  CHECK(has(refusal(toBase64(kubeconfigWith(""))), "base64"));
  CHECK(has(loadKubeconfig(kubeconfigWith(""), "prod").error().message, "no context \"prod\". It has c"));
  CHECK(has(refusal("{current-context: c, contexts: [{context: {}}]}"), "It has one with no name"));
  for (const char* text : {"token: \"hunter2\\q\"", "token: *hunter2", "{\"token\": \"hunter2",
                           "hunter2hunter2hunter2hunter2"}) {
    CHECK_FALSE(has(refusal(text), "hunter2"));
  }
}

TEST_CASE("size, nesting and aliases are limited") {
  CHECK(has(refusal("a: " + std::string(9 << 20, 'x')), "larger than"));
  CHECK(has(refusal("a: " + std::string(5000, '[')), "nested"));
  CHECK(has(refusal("a: &a [*a]"), "nested"));
  std::string laughs = "a0: &a0 " + std::string(10'000, 'x') + "\n";
  for (int i = 1; i < 40; ++i) laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  CHECK(has(refusal(laughs), "aliases"));
}

TEST_CASE("credentials are not sent in the clear, and a minted kubeconfig runs no command") {
  auto plain = kubeconfigWith("token: plain-token");
  plain.replace(plain.find("https"), 5, "http");
  CHECK(loadKubeconfig(plain, "").value().token.empty());
  const Secret minted(kubeconfigWith("exec: {apiVersion: client.authentication.k8s.io/v1, command: 'true'}"));
  CHECK_FALSE(parseMintedKubeconfig(minted, ""));
}

TEST_CASE_FIXTURE(WithFiles, "a tokenFile beats the token, and is read again each minute") {
  write("token", "first-token\r\n");
  const auto api = connect({write("config", kubeconfigWith("token: unused, tokenFile: token"))});
  CHECK(authorization(*api) == "Bearer first-token");
  write("token", "second-token");
  clock.sleep(1min);
  CHECK(authorization(*api) == "Bearer second-token");
}

TEST_CASE_FIXTURE(WithFiles, "an exec plugin runs again before expiry and after a 401, and no sooner") {
  const auto issue = [&](const std::string& fields) {
    return write("out", R"({"apiVersion":"client.authentication.k8s.io/v1","status":{)" + fields + "}}");
  };
  const auto path = issue(R"("token":"token-1","expirationTimestamp":"2027-01-15T08:15:00Z")");
  const auto api = connect({kubeconfigWith(
      "exec: {apiVersion: client.authentication.k8s.io/v1, command: cat, args: ['" + path + "']}")});
  CHECK(authorization(*api) == "Bearer token-1");
  issue(R"("token":"token-2")");
  CHECK(authorization(*api) == "Bearer token-1");
  clock.sleep(14min);
  CHECK(authorization(*api) == "Bearer token-2");
  issue(R"("clientCertificateData":"new certificate","clientKeyData":"the new key")");
  server->on("GET /version", status(401, "Unauthorized"));
  CHECK(authorization(*api).empty());
  CHECK(server->certificate == "new certificate");
}

TEST_CASE_FIXTURE(WithFiles, "an EKS token is minted again within its 15 minutes") {
  int mints = 0;
  const auto mint = [&] { return Secret(kubeconfigWith(fmt::format("token: k8s-aws-v1.url{}", ++mints))); };
  const auto api = connect({.mint = mint});
  clock.sleep(10min);
  CHECK(authorization(*api) == "Bearer k8s-aws-v1.url1");
  clock.sleep(4min);
  CHECK(authorization(*api) == "Bearer k8s-aws-v1.url2");
}

TEST_CASE_FIXTURE(WithFiles, "a kubeconfig is minted again before expiry and after a 401") {
  int mints = 0;
  const auto api = connect({.mint = [&]() -> Result<Secret> {
    if (++mints > 2) return fail(ErrorKind::notFound, "no such cluster");
    return Secret(kubeconfigWith(fmt::format("token: {}", mints == 1 ? expiringToken : "minted-again")));
  }});
  CHECK(has(authorization(*api), expiringToken));
  clock.sleep(56min);
  CHECK(authorization(*api) == "Bearer minted-again");
  server->on("GET /version", status(401, "Unauthorized"));
  CHECK(failedWith(api->send({.path = "/version"}), ErrorKind::denied));
  CHECK(mints == 3);
  CHECK(reporter.warnings.empty());
}

TEST_CASE_FIXTURE(WithFiles, "an error names what pasting or an editor did to a kubeconfig") {
  const auto errorOf = [&](const std::string& contents) {
    const auto loaded = loadKubeconfig(write("config", contents), "");
    return loaded ? "" : loaded.error().message;
  };
  CHECK(has(errorOf("```yaml\nkind: Config\n```\n"), "Remove the ```"));
  CHECK(has(errorOf("apiVersion: v1\rkind: Config\rusers: []\r"), "bare CR"));
  CHECK(has(errorOf("apiVersion:\xC2\xA0v1\nkind: Config\n"), "no-break space"));
  CHECK(has(errorOf("users:\n- name: a\n\tuser: {}\n"), "not tabs"));
  CHECK(has(errorOf("a: " + std::string(5000, '[') + std::string(5000, ']')), "64 levels"));
  CHECK(has(errorOf(""), "is empty"));
}

TEST_CASE_FIXTURE(WithFiles, "a fixed token that expires soon gets a warning") {
  connect({kubeconfigWith(fmt::format("token: {}", expiringToken))});
  CHECK(has(reporter.warnings.at(0), "expires at 2027-01-15T09:00:00Z"));
}

}  // namespace
}  // namespace snp
