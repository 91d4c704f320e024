#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rollout/proposal.h"
#include "rollout/run.h"

namespace snp {

// A run with its lineage's cloud: the steps that blue-green, rolling, Create and Delete are made of.
class PoolRun {
 public:
  // Takes the Lease, and then looks at the cloud and the cluster anew, since the last holder may have
  // changed them.
  static Result<PoolRun> begin(const Clients& clients, Cluster& cluster, const PoolRequest& request,
                               const std::string& purpose, Cluster::Scope scope);

  Run& run() { return *run_; }
  Cloud& cloud() { return clients_.cloud; }
  const PoolRequest& request() const { return request_; }
  const Snapshot& snapshot() const { return run_->snapshot(); }
  const Inventory& inventory() const { return inventory_; }
  SpecComparer comparer() const { return {request_.spec, request_.previous}; }

  // Ends all references into inventory().
  Result<> refresh();
  Result<PoolWithMachines> ownPool(const std::string& poolId) const;
  Result<> loadPods();

  // While this is set, every stage is written as `creating`, which lets a later Create take the pools over.
  void keepCreating() { creating_ = true; }
  Result<std::string> createPool(int size, Stage stage);
  Result<> setStage(const std::string& poolId, Stage stage);
  // Writes the lineage's marks along with it.
  Result<> update(Pool wanted);
  Result<> grow(const std::string& poolId, int size);

  // Waits until the pool has `count` machines, and all but `settled` have joined and, with `fit`, can take
  // pods.
  Result<> awaitMachines(const std::string& poolId, int count, const Names& settled, bool fit);
  // Gives nodes that took pods before a moment to get their DaemonSets' pods back. Their faults are not new.
  Result<> awaitReturn(const Names& nodes);
  // Empties the other pools and the kept pool's machines of these ids, and then deletes those.
  Result<> retire(const std::string& keptId, const Names& machineIds, Drain drain);

  // Takes all our marks off, and writes the pool as finished. With `conform`, it is written as the spec says.
  Result<> finish(const std::string& keptId, bool conform, Ending outcome, const std::string& message);
  // Waits for the Nodes of removed machines to go, which the cloud's controller sees to.
  Result<> awaitGone(const Names& nodes);
  // Ends a run that cannot go on: reattaches pods, and says where things stand.
  Error stop(const Error& cause, const std::string& action);

 private:
  PoolRun(const Clients& clients, const PoolRequest& request, std::unique_ptr<Run> run)
      : clients_(clients), request_(request), run_(std::move(run)) {}

  Result<> refreshNowAndThen();
  Result<std::optional<Wait>> machinesObstacle(const std::string& poolId, int count, const Names& settled,
                                               bool fit);
  Result<> updateDrain(const std::string& keptId, const Names& machineIds, Drain& drain, bool certain);
  Result<> labelNodes(const Names& nodes);

  const Clients& clients_;
  const PoolRequest& request_;
  std::unique_ptr<Run> run_;
  Inventory inventory_;
  Instant listedAt_;
  std::vector<BalancerTarget> balancers_;
  std::optional<Instant> balancersAt_;
  bool creating_ = false;
  bool podsLoaded_ = false;
};

Names idsOf(const std::vector<Machine>& machines);

}  // namespace snp
