#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/context.h"
#include "base/result.h"
#include "base/secret.h"
#include "kube/cluster.h"

namespace snp {

// Where a kubeconfig comes from. With neither `text` nor `mint`: $KUBECONFIG, or else ~/.kube/config.
struct KubeconfigSource {
  std::string text;  // contents, a path, or a list of paths
  // Called for the first one, and again before its certificate expires and after a 401.
  std::function<Result<Secret>()> mint;
  std::string context;  // empty: the current one
};

// Reads the kubeconfig. Sends no request to the cluster.
Result<std::unique_ptr<Cluster>> connectCluster(const KubeconfigSource& source, const Context& context);

}  // namespace snp
