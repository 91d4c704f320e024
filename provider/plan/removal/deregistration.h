#pragma once

#include <optional>

#include "model/settings.h"
#include "plan/moving/step.h"

namespace snp {

// What stands between emptied nodes and the removal of their machines: the soak, load balancers and volumes.
class Deregistration {
 public:
  Deregistration(const RolloutSettings& settings, Duration soak) : settings_(settings), soak_(soak) {}

  // To be asked only while the mover is done. The machines may go once this step is done too.
  Step next(const Snapshot& snapshot, const Drain& drain, Instant now);
  // The mover has work again, or we lost sight of the cluster, so the soak starts over.
  void interrupt() { quietSince_.reset(); }

 private:
  std::optional<Wait> awaitOtherWaysIn(const Snapshot& snapshot, const Drain& drain);
  void stopIngress(const Snapshot& snapshot, const Drain& drain, Instant now, Step& step);

  const RolloutSettings& settings_;
  Duration soak_;
  Timers timers_;
  std::optional<Instant> quietSince_;
  std::optional<Instant> excludedAt_;
  Table<Instant> askedToStop_;  // by pod uid
};

}  // namespace snp
