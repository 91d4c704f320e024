#pragma once

#include "simulator/simulation.h"

namespace snp::sim {

// A cluster from one seed that may well be unable to move, and that does not change while it tries.
class TroubledCluster {
 public:
  enum class Verdict { clean, warned, blocked };

  TroubledCluster(uint64_t seed, bool tracing);

  // Previews a replacement, and runs it if the preview is clean.
  Verdict play();
  const std::vector<std::string>& complaints() const { return sim_.witness.complaints(); }

 private:
  App anyApp(int number);
  void constrain(App& app, int number);
  void afflict(App& app);

  Simulation sim_;
  World& world_;
  Dice& dice_;
};

}  // namespace snp::sim
