#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "base/secret.h"
#include "net/command.h"
#include "net/http.h"

namespace snp {

struct ExecPlugin {
  std::string apiVersion;
  Command command;  // with KUBERNETES_EXEC_INFO
  std::string installHint;
};

// One context of a kubeconfig, with its certificate files read.
struct Kubeconfig {
  std::string server;  // with its path prefix, and no final slash
  HttpOptions http;
  Secret token;
  std::string tokenFile;
  Secret basicAuth;  // base64
  std::optional<ExecPlugin> exec;
  HttpHeaders impersonation;
  std::string clusterName;
};

// `text` is contents, a path, a list of paths, or empty for $KUBECONFIG or else ~/.kube/config.
// An empty `context` is the current one.
Result<Kubeconfig> loadKubeconfig(const std::string& text, const std::string& context);
// For contents that a server sent, which may neither name our files nor run a command.
Result<Kubeconfig> parseMintedKubeconfig(const Secret& contents, const std::string& context);

}  // namespace snp
