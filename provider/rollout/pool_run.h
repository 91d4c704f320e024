#pragma once

#include <memory>
#include <string>

#include "base/background.h"
#include "plan/pools/pool_diff.h"
#include "rollout/inventory.h"
#include "rollout/run.h"

namespace snp {

// What names the request's lineage in its record.
Record identityOf(const PoolRequest& request);

// A run together with its lineage's pools. The steps in steps/ work on it.
class PoolRun {
 public:
  // Takes the Lease, and then looks at the cloud and the cluster anew, since the last holder may have
  // changed them.
  static Result<PoolRun> begin(const Clients& clients, Cluster& cluster, const PoolRequest& request,
                               const std::string& purpose, Cluster::Scope scope);

  Run& run() { return *run_; }
  const Clients& clients() const { return clients_; }
  // A call in the background ends first, and its answer is dropped, since the caller may change the pools.
  Cloud& cloud();
  const PoolRequest& request() const { return request_; }
  const Snapshot& snapshot() const { return run_->snapshot(); }
  const Inventory& inventory() const { return inventory_; }
  const SpecComparer& comparer() const { return comparer_; }

  // These end all references into inventory(). A pool that has lost our labels gets them back.
  Result<> refresh();
  Result<> refreshNowAndThen();
  // The same without waiting: the cloud is asked in the background, and a later call takes its answer in.
  Result<> poll(bool withBalancers);
  Result<> listBalancers();
  const std::vector<BalancerTarget>& balancers() const { return balancers_.targets; }
  // Whether the health of their members is recent enough to stop a pod on.
  bool balancersAreCurrent() const;
  // For a pool that we have just deleted. It saves a refresh, whose failure must not fail the delete.
  void dropPool(const std::string& poolId);
  // Fails if the pool is gone or going.
  Result<PoolWithMachines> ownPool(const std::string& poolId) const;

  // As Run::steer().
  Result<> steer(SteeredChange change);

  Result<> loadPods();
  // Reattaches our detached pods. Without loadPods(), the run has none.
  Result<> releasePods();

  // While this is set, every stage is written as `creating`, which lets a later Create take the pools over.
  void keepCreating() { creating_ = true; }
  // The marks that a pool of the spec gets.
  PoolMarks marksFor(Stage stage) const;
  // So that the pool is found even if it loses its labels at once.
  void remember(const Pool& pool) { known_[pool.id] = pool.marks; }
  Result<> setStage(const std::string& poolId, Stage stage);
  // Writes the lineage's marks along with it.
  Result<> update(Pool wanted);

  // How far the run has come, which decides what a failure leads to.
  struct Progress {
    bool podsBeganToMove = false;
    // The cloud may have taken a request to remove their machines, and we have not seen its end.
    Names poolsAskedToRemove;
    Names poolsRemovedFrom;  // that have lost machines which served before
  };
  Progress progress;

 private:
  PoolRun(const Clients& clients, const PoolRequest& request, std::unique_ptr<Run> run)
      : clients_(clients),
        request_(request),
        comparer_(request.spec, request.previous),
        run_(std::move(run)) {}

  struct Balancers {
    std::vector<BalancerTarget> targets;
    Instant askedAt;
    Duration listTime = 0s;
  };

  struct CloudAnswer {
    std::optional<Inventory> inventory;
    std::optional<Balancers> balancers;
  };

  static Result<Balancers> askForBalancers(Cloud& cloud, Clock& clock);
  void accept(Balancers balancers);
  Result<> accept(Inventory inventory);
  Result<> restoreLabels(PoolWithMachines& own);
  void noteExtraMachines();
  bool poolsAreDue() const;

  const Clients& clients_;
  const PoolRequest& request_;
  SpecComparer comparer_;
  std::unique_ptr<Run> run_;
  Inventory inventory_;
  Instant listedAt_;
  Table<PoolMarks> known_;  // each of our pools' marks, as last seen
  bool creating_ = false;
  bool podsLoaded_ = false;
  Balancers balancers_;
  Duration usualListTime_ = 0s;  // of the balancers: that of the list before the last
  Background<CloudAnswer> poll_;
};

}  // namespace snp
