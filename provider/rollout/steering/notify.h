#pragma once

#include <string>
#include <vector>

#include "base/context.h"
#include "kube/cluster.h"
#include "rollout/record/record.h"

namespace snp {

struct Notification {
  std::string event;  // start, hold, finish, rollback or stop
  std::string message;
  const Record& record;
};

// One try for each URL. A failure is a warning.
void sendNotifications(const Context& context, Cluster& cluster, const std::vector<Secret>& urls,
                       const Notification& notification);

}  // namespace snp
