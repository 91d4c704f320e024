#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cloud/cloud.h"
#include "fleet/report.h"
#include "kube/connect.h"

namespace snp::fleet {

// One cluster of a fleet, and how to reach it.
struct Member {
  ClusterView blank;  // its stage, name and rules
  // A cloud reports some fields only to those who declare them, so it is told the spec. Unset: no cloud.
  std::function<Result<std::unique_ptr<Cloud>>(const PoolSpec&, const Context&)> connectCloud;
  KubeconfigSource kubeconfig;  // with no cloud
};

// Reads the clusters side by side, and writes nothing.
Report look(const std::vector<Member>& members, const Context& context);
Result<> recordSkip(const Member& member, const std::string& changeId, const std::string& text,
                    const Context& context);

}  // namespace snp::fleet
