#pragma once

#include "model_cloud.h"
#include "rollout/pool_lifecycle.h"

namespace snp::sim {

// A world, its witness, and an engine that calls the real lifecycle and keeps its state.
class Simulation {
 public:
  explicit Simulation(uint64_t seed);

  // Creates the resource if the state has none, and updates it otherwise.
  Result<> up(const PoolSpec& spec, const Mishaps& mishaps = {});
  Result<> destroy(const Mishaps& mishaps = {});
  Result<> undo(const Mishaps& mishaps = {});

  // Starts the apps, lets them come up, and tells the witness that this is what they are owed.
  void populate(const std::vector<App>& apps);
  // Binds a balancer to the pool, for the app "ingress".
  void bindBalancer(bool localTraffic);
  void addForeignNodes(int count);
  std::string anyNode() const { return world.vmsOf(world.pools.front().id).front()->id; }

  // One finished pool of this spec is left, nothing else is, and a further run has nothing to write.
  void expectConverged(const PoolSpec& spec);
  void expectDestroyed();

  World world;
  RolloutSettings settings;
  CloudTraits cloud;
  Witness witness;

 private:
  struct State {
    std::string lineage;
    PoolSpec spec;
    std::string poolId;
  };

  Result<> call(const std::string& name, const Mishaps& mishaps,
                const std::function<Result<>(const Clients&, const Process&)>& body);
  PoolRequest requestFor(const PoolSpec& spec);

  std::optional<State> state_;
  int lastWrites_ = 0;
};

PoolSpec poolOf(int size, const std::string& instanceType);
// A DaemonSet, with the tolerations that its controller adds.
App daemon(const std::string& name);

}  // namespace snp::sim
