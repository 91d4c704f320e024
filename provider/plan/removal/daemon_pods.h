#pragma once

#include <optional>
#include <string>

#include "plan/moving/move_timers.h"
#include "plan/moving/step.h"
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

// Stops the pods. To be asked once the leaving nodes hold no other pod, and have left the balancers that they
// can.
class DaemonStopper {
 public:
  explicit DaemonStopper(const RolloutSettings& settings) : settings_(settings) {}

  Step next(const Snapshot& snapshot, const Drain& drain, Instant now, WallTime wallNow);
  // Returns whether the action was its own.
  bool apply(const Action& action, const ActionOutcome& outcome, Instant now);

 private:
  struct Pass;
  struct Stopping {
    const Workload* workload;
    const Pod* pod;
    Method method;
    DaemonEnd end;
  };
  struct Asked {
    std::string workload;  // uid
    std::optional<Instant> refusedAt;
    std::string refusal;
  };
  enum class Awaited { podStops, unlisted };

  std::vector<Stopping> podsToStop(const Pass& pass);
  // Returns what the pod waits for.
  Wait advance(Pass& pass, const Stopping& stopping);
  Wait awaitTrafficLeaving(Pass& pass, const Stopping& stopping);
  void send(Pass& pass, const Stopping& stopping, Action action);

  const RolloutSettings& settings_;
  Timers<Awaited> timers_;
  Table<Asked> asked_;              // by pod uid
  Table<DaemonRefusals> refusals_;  // by workload uid
};

}  // namespace snp
