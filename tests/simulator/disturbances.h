#pragma once

#include <memory>

#include "simulator/mishaps.h"
#include "simulator/world.h"

namespace snp::sim {

// Does to the cluster what one run's mishaps say, for as long as it exists.
class Disturbances {
 public:
  Disturbances(World& world, const Mishaps& mishaps);
  Disturbances(const Disturbances&) = delete;
  Disturbances& operator=(const Disturbances&) = delete;
  ~Disturbances();

  // The run has just decided something, and will not look again for a while.
  void atWorstMoment();

 private:
  void at(const Span& span, std::function<void()> task);

  World& world_;
  bool lags_;
  bool mayCrashPod_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace snp::sim
