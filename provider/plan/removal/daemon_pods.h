#pragma once

#include <string>

#include "plan/method/method.h"
#include "plan/traffic/traffic.h"

// A DaemonSet's pod stays an endpoint until Kubernetes finds its machine gone. So one that takes requests is
// withdrawn and stopped, last of all, before its machine goes.
namespace snp {

// How one such pod ends. The preview and the run both ask for it.
struct DaemonEnd {
  bool stops = false;  // otherwise it goes with its machine
  Withdrawal withdrawal;
  Findings harms;
};

// What the API server has said to a DaemonSet's pods. Empty if it has not refused.
struct DaemonRefusals {
  std::string withdrawal;
  std::string eviction;
};

// `going` has the uids of its workload's pods on the leaving nodes. `peersWillCome`: new nodes are still to
// start others.
DaemonEnd endOfDaemonPod(const Traffic& traffic, const Workload& workload, const Pod& pod,
                         const Method& method, const DaemonRefusals& refusals, const Names& going,
                         bool peersWillCome);

// Whether a DaemonSet's pod on one of the nodes takes requests that another could.
bool daemonPodsTakeRequests(const Snapshot& snapshot, const Names& nodes);

// The other pods need it to let go of their volumes.
bool isStorageAgent(const Pod& pod);

}  // namespace snp
