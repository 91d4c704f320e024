#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace snp {

// The pods that stand in for each other: those of one Deployment or other controller, or one bare pod.
// It points into a snapshot.
struct Workload {
  std::string uid;
  std::string kind;  // "Pod" for a bare pod
  std::string ns;
  std::string name;
  const Controller* controller = nullptr;  // null for a kind that we do not watch
  std::vector<const Pod*> pods;            // unfinished, on any node, detached ones included
  bool staysOnNode = false;                // a mirror pod, our fence, or a DaemonSet

  std::string key() const { return ns + "/" + name; }
  bool isDeployment() const { return controller != nullptr && kind == "Deployment"; }
};

// By uid.
Table<Workload> groupWorkloads(const Snapshot& snapshot);

}  // namespace snp
