#pragma once

#include <optional>

#include "model/settings.h"
#include "plan/moving/step.h"
#include "plan/timers.h"

namespace snp {

// Takes emptied nodes out of load balancers, and waits for their volumes. To be asked only while no pod has
// to move.
class Deregistration {
 public:
  explicit Deregistration(const RolloutSettings& settings) : settings_(settings) {}

  // What can be taken back at once, and so runs beside the soak.
  Step exclude(const Snapshot& snapshot, const Drain& drain, Instant now);
  // The rest, once exclude() is done and every gate has passed.
  Step detach(const Snapshot& snapshot, const Drain& drain, Instant now);

 private:
  enum class Awaited { healthyNewNodes, localEndpoint, ingressPodStop, oldNodesDropped, volumeDetach };

  std::optional<Wait> awaitOtherWaysIn(const Snapshot& snapshot, const Drain& drain);
  void stopIngress(const Snapshot& snapshot, const Drain& drain, Instant now, Step& step);

  const RolloutSettings& settings_;
  Timers<Awaited> timers_;
  std::optional<Instant> excludedAt_;
  Table<Instant> askedToStop_;  // by pod uid
};

}  // namespace snp
