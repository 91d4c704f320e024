#pragma once

#include <optional>
#include <string>

#include "plan/moving/move_timers.h"
#include "plan/moving/step.h"
#include "plan/removal/daemon_pods.h"

namespace snp {

// Withdraws and stops the DaemonSet pods that take requests. To be asked once the leaving nodes hold no other
// pod, and have left the balancers that they can.
class DaemonStopper {
 public:
  explicit DaemonStopper(const RolloutSettings& settings) : settings_(settings) {}

  Step next(const Snapshot& snapshot, const Drain& drain, Instant now, WallTime wallNow);
  // It is not asked for now, so this time must not count against the pods that it waits for.
  void noteBreak() { ++breaks_; }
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
  int breaks_ = 0;
  Table<Asked> asked_;              // by pod uid
  Table<DaemonRefusals> refusals_;  // by workload uid
};

}  // namespace snp
