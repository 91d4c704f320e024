#pragma once

#include <optional>

#include "model/settings.h"
#include "plan/moving/step.h"
#include "plan/timers.h"
#include "plan/traffic/traffic.h"

namespace snp {

// Takes emptied nodes out of load balancers, and waits for their volumes. To be asked only while no pod has
// to move.
class Deregistration {
 public:
  explicit Deregistration(const RolloutSettings& settings) : settings_(settings) {}

  // What can be taken back at once, and so runs beside the soak.
  Step exclude(const Snapshot& snapshot, const Drain& drain, const Traffic& traffic, Instant now,
               WallTime wallNow);
  // These two come once exclude() is done and every gate has passed.
  Step awaitVolumes(const Snapshot& snapshot, const Drain& drain);
  // Under the policy Local, a balancer that we can ask drops a node once its last pod has stopped.
  Step awaitHealthChecks(const Snapshot& snapshot, const Drain& drain);

 private:
  enum class Awaited { healthyNewNodes, localEndpoint, oldNodesDropped, volumeDetach };

  std::optional<Wait> awaitOtherWaysIn(const Snapshot& snapshot, const Drain& drain, const Traffic& traffic,
                                       WallTime wallNow);

  const RolloutSettings& settings_;
  Timers<Awaited> timers_;
  std::optional<Instant> firstAskedAt_;
  std::optional<Instant> excludedAt_;
  Instant now_;
};

}  // namespace snp
