#pragma once

#include "rollout/pool_lifecycle.h"
#include "rollout/record/record.h"
#include "simulator/model_cloud.h"

namespace snp::sim {

// A world, its witness, and an engine that calls the real lifecycle and keeps its state.
class Simulation {
 public:
  explicit Simulation(uint64_t seed);

  // A resource goes by its spec's name. Creates it if the state has none, and updates it otherwise.
  Result<> up(const PoolSpec& spec, const Mishaps& mishaps = {});
  Result<PoolPreview> preview(const PoolSpec& spec);
  Result<> destroy(const Mishaps& mishaps = {}, const std::string& name = "workers");
  Result<> undo(const Mishaps& mishaps = {}, bool aborts = false);
  // As the command does to a rollout that is not running.
  Result<> abort(const Mishaps& mishaps = {}) { return undo(mishaps, true); }

  Result<> undoWithNoCloud();
  // As the commands pause, promote and abort do.
  void request(Request request);
  Record record() const;
  // As an adoption does, whatever the pool is like.
  void rememberAsApplied(const PoolSpec& spec) { states_.at(spec.name).spec = spec; }
  bool lastRunWrote() const { return lastWrites_ > 0; }
  // Runs both at once, as an engine does with independent resources. The second starts after `delay`.
  void together(const std::function<void()>& first, Duration delay, const std::function<void()>& second);
  // Runs the task once, when a run first says or writes something that holds the text.
  void onNews(std::string text, std::function<void()> task) {
    world.onNews.emplace_back(std::move(text), std::move(task));
  }
  // Of the run that began last and has not ended.
  Process& running() { return *running_.back(); }

  // Starts the apps, lets them come up, and tells the witness that this is what they are owed.
  void populate(const std::vector<App>& apps);
  // Binds a balancer to the pool, for the app "ingress".
  void bindBalancer(bool localTraffic);
  void addForeignNodes(int count);
  std::string anyNode() const { return world.vmsOf(world.pools.front().id).front()->id; }

  // What people and autoscalers do while no run is looking.
  void letDaysPass(int days);
  void removeMachine(const std::string& id);
  void deletePool(const std::string& id);

  // One finished pool of this spec is left, nothing else is, and a further run has nothing to write.
  void expectConverged(const PoolSpec& spec);
  void expectDestroyed();

  World world;
  RolloutSettings settings;
  CloudTraits cloud;
  // The user answers a refusal by giving allowGap to the workloads that it names, and runs again.
  bool acceptsGaps = false;
  OnDelete onDelete = OnDelete::stop;
  bool held = false;  // the last update's output
  Witness witness;

 private:
  struct State {
    std::string lineage;
    PoolSpec spec;
    std::string poolId;
  };

  Result<> call(const std::string& name, const Mishaps& mishaps,
                const std::function<Result<>(const Clients&, const Process&)>& body);
  Result<> withConsent(const std::function<Result<>()>& run);
  Result<> upOnce(const PoolSpec& spec, const Mishaps& mishaps);
  PoolRequest requestFor(const PoolSpec& spec);

  void copyNodesToTwin();
  void copyPoolsToTwin();

  Table<State> states_;  // by name
  World twin_{0};        // another cluster, or another account

  std::vector<Process*> running_;
  int lastWrites_ = 0;
};

PoolSpec poolOf(int size, const std::string& instanceType, const std::string& name = "workers");
// A DaemonSet, with the tolerations that its controller adds.
App daemon(const std::string& name);

}  // namespace snp::sim
