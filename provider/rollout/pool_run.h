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
  static Result<PoolRun> begin(const Site& site, Cluster& cluster, const PoolRequest& request,
                               const std::string& purpose, Cluster::Scope scope);

  Run& run() { return *run_; }
  Cloud& cloud() { return site_.cloud; }
  const PoolRequest& request() const { return request_; }
  const Snapshot& snapshot() const { return run_->snapshot(); }
  const Survey& survey() const { return survey_; }
  Yardstick yardstick() const { return {request_.spec, request_.previous}; }

  // Ends all references into survey().
  Result<> refresh();
  Result<Roster> roster(const std::string& poolId) const;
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
  // Empties the other pools and the keeper's machines of these ids, and then deletes those.
  Result<> retire(const std::string& keeperId, const Names& machineIds, Drain drain);

  // Takes all our marks off, and writes the pool as finished. With `conform`, it is written as the spec says.
  Result<> finish(const std::string& keeperId, bool conform, Ending outcome, const std::string& message);
  // Waits for the Nodes of removed machines to go, which the cloud's controller sees to.
  Result<> awaitGone(const Names& nodes);
  // Ends a run that cannot go on: reattaches pods, and says where things stand.
  Error stop(const Error& cause, const std::string& action);

 private:
  PoolRun(const Site& site, const PoolRequest& request, std::unique_ptr<Run> run)
      : site_(site), request_(request), run_(std::move(run)) {}

  Result<> refreshNowAndThen();
  Result<std::optional<Wait>> machinesObstacle(const std::string& poolId, int count, const Names& settled,
                                               bool fit);
  Result<> updateDrain(const std::string& keeperId, const Names& machineIds, Drain& drain, bool certain);
  Result<> labelNodes(const Names& nodes);

  const Site& site_;
  const PoolRequest& request_;
  std::unique_ptr<Run> run_;
  Survey survey_;
  Instant surveyedAt_;
  std::vector<BalancerTarget> balancers_;
  std::optional<Instant> balancersAt_;
  bool creating_ = false;
  bool podsLoaded_ = false;
};

Names idsOf(const std::vector<Machine>& machines);

}  // namespace snp
