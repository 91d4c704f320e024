#include "rollout/pool_run.h"

#include <algorithm>
#include <tuple>

#include "model/detachment.h"
#include "rollout/balancer_ports.h"
#include "rollout/change/next.h"
#include "rollout/steps/remover.h"

namespace snp {
namespace {

constexpr Duration balancerInterval = 1s;

}  // namespace

Record identityOf(const PoolRequest& request) {
  Record identity{request.lineage,  request.spec.name, request.owner,   request.backend,
                  request.location, request.poolId,    request.previous};
  identity.settings = request.settingsText;
  identity.account = request.account;
  identity.stack = request.stack;
  identity.secrets = request.secrets;
  return identity;
}

Result<PoolRun> PoolRun::begin(const Clients& clients, Cluster& cluster, const PoolRequest& request,
                               const std::string& purpose, Cluster::Scope scope) {
  SNP_LET(run, Run::begin(clients.context, cluster, request.settings, identityOf(request), purpose));
  PoolRun self(clients, request, std::move(run));
  SNP_TRY(scope == Cluster::Scope::everything ? self.loadPods() : cluster.load(scope));
  SNP_TRY(cluster.follow());
  SNP_LET(labelled, takeInventory(clients.cloud, request));
  SNP_LET(found, withLostPools(std::move(labelled), clients.cloud, cluster, request));
  SNP_TRY(self.accept(std::move(found)));
  return self;
}

Result<> PoolRun::refresh() {
  SNP_LET(found, takeInventory(cloud(), request_, known_));
  return accept(std::move(found));
}

Result<> PoolRun::refreshNowAndThen() {
  return poolsAreDue() ? refresh() : Result<>();
}

bool PoolRun::poolsAreDue() const {
  return run_->clock().now() - listedAt_ >= clients_.cloud.abilities().listInterval;
}

Cloud& PoolRun::cloud() {
  poll_.await();
  return clients_.cloud;
}

Result<> PoolRun::poll(bool withBalancers) {
  if (auto answered = poll_.take()) {
    SNP_LET(answer, std::move(*answered));
    if (answer.balancers) accept(std::move(*answer.balancers));
    if (answer.inventory) SNP_TRY(accept(std::move(*answer.inventory)));
  }
  Clock& clock = run_->clock();
  const bool listsPools = poolsAreDue();
  const bool balancersAreDue = withBalancers && clock.now() - balancers_.askedAt >= balancerInterval;
  if (poll_.isBusy() || (!listsPools && !balancersAreDue)) return {};
  poll_.start(
      clock,
      [=, &clock, &cloud = clients_.cloud, &request = request_, known = known_]() -> Result<CloudAnswer> {
        CloudAnswer answer;
        if (listsPools) {
          SNP_LET(inventory, takeInventory(cloud, request, known));
          answer.inventory = std::move(inventory);
        }
        if (balancersAreDue) {
          SNP_LET(balancers, askForBalancers(cloud, clock));
          answer.balancers = std::move(balancers);
        }
        return answer;
      });
  return {};
}

Result<PoolRun::Balancers> PoolRun::askForBalancers(Cloud& cloud, Clock& clock) {
  const Instant askedAt = clock.now();
  SNP_LET(targets, cloud.balancers());
  return Balancers{std::move(targets), askedAt, clock.now() - askedAt};
}

Result<> PoolRun::listBalancers() {
  SNP_LET(balancers, askForBalancers(cloud(), run_->clock()));
  accept(std::move(balancers));
  return {};
}

void PoolRun::accept(Balancers balancers) {
  usualListTime_ = std::exchange(balancers_, std::move(balancers)).listTime;
}

bool PoolRun::balancersAreCurrent() const {
  return run_->clock().now() - balancers_.askedAt <= freshnessFor(usualListTime_);
}

Result<> PoolRun::accept(Inventory inventory) {
  inventory_ = std::move(inventory);
  listedAt_ = run_->clock().now();
  notePoolsGoing(inventory_, run_->journal().record(), snapshot());
  noteExtraMachines();
  known_.clear();
  for (PoolWithMachines& own : inventory_.ownPools) {
    if (!own.pool.marks.lineage.empty()) remember(own.pool);
  }
  run_->journal().notePools(inventory_.unfinished() ? known_ : Table<PoolMarks>{});
  for (PoolWithMachines& own : inventory_.ownPools) SNP_TRY(restoreLabels(own));
  return {};
}

Result<> PoolRun::restoreLabels(PoolWithMachines& own) {
  Pool& inCloud = *std::ranges::find(inventory_.allPools, own.pool.id, &Pool::id);
  // A busy pool gets them at a later refresh, so that the run does not stand still for it.
  if (inCloud.marks == own.pool.marks || inCloud.state != PoolState::running) return {};
  if (own.pool.logicalName.empty()) own.pool.logicalName = request_.spec.logicalName;
  run_->context().reporter.warn(
      fmt::format("Pool {} has lost safenodepool's labels, and gets them back.", own.pool.name));
  SNP_TRY(cloud().updatePool(inCloud, own.pool));
  inCloud = own.pool;
  return {};
}

void PoolRun::dropPool(const std::string& poolId) {
  std::erase_if(inventory_.ownPools, [&](const PoolWithMachines& own) { return own.pool.id == poolId; });
  std::erase_if(inventory_.allPools, [&](const Pool& pool) { return pool.id == poolId; });
  known_.erase(poolId);
  noteExtraMachines();
}

void PoolRun::noteExtraMachines() {
  run_->journal().noteExtraMachines(
      std::max(0, inventory_.machineCount() - inventory_.sizeFor(request_.spec)));
}

Result<> PoolRun::steer(SteeredChange change) {
  for (const PoolWithMachines& own : inventory_.ownPools) {
    if (own.mayBeGoing) change.poolsGoing.insert(own.pool.id);
  }
  const auto steered = run_->steer(change);
  noteExtraMachines();
  return steered;
}

Result<PoolWithMachines> PoolRun::ownPool(const std::string& poolId) const {
  const PoolWithMachines* found = inventory_.find(poolId);
  if (found == nullptr || found->isBeingDeleted()) {
    return fail(ErrorKind::blocked, "pool {} was deleted from outside during the run.", poolId);
  }
  return *found;
}

Result<> PoolRun::loadPods() {
  if (!podsLoaded_) SNP_TRY(run_->loadEverything());
  podsLoaded_ = true;
  return {};
}

Result<> PoolRun::releasePods() {
  if (!podsLoaded_) return {};
  // The pods may be an earlier run's. If the cloud does not answer, they go back as behind an unknown
  // balancer.
  const auto isDetached = [&](const auto& entry) { return isDetachedBy(entry.second, run_->lineage()); };
  const bool balancersAreKnown = balancers_.askedAt != Instant();
  if (!balancersAreKnown && std::ranges::any_of(snapshot().pods, isDetached)) std::ignore = listBalancers();
  return run_->releasePods(balancerPortsOf(*this));
}

PoolMarks PoolRun::marksFor(Stage stage) const {
  const PoolSpec& spec = request_.spec;
  return {request_.lineage, request_.owner, spec.machines.hash(), spec.triggersHash,
          creating_ ? Stage::creating : stage};
}

Result<> PoolRun::setStage(const std::string& poolId, Stage stage) {
  SNP_LET(present, ownPool(poolId));
  present.pool.marks.stage = stage;
  return update(present.pool);
}

Result<> PoolRun::update(Pool wanted) {
  SNP_TRY(ownPool(wanted.id));
  const Pool pool = inventory_.inCloud(wanted.id);
  if (wanted.marks.templateHash.empty()) {
    // An imported pool is as the state that the import made says.
    const PoolSpec& known = request_.previous ? *request_.previous : request_.spec;
    wanted.marks.templateHash = known.machines.hash();
    wanted.marks.triggersHash = known.triggersHash;
  }
  wanted.marks.lineage = request_.lineage;
  wanted.marks.owner = request_.owner;
  if (creating_ && wanted.marks.stage != Stage::finished) wanted.marks.stage = Stage::creating;
  if (std::tie(wanted.name, wanted.logicalName, wanted.marks, wanted.machines, wanted.liveFields) ==
      std::tie(pool.name, pool.logicalName, pool.marks, pool.machines, pool.liveFields)) {
    return {};
  }
  SNP_TRY(run_->mayGoOn());
  SNP_TRY(cloud().updatePool(pool, wanted));
  remember(wanted);
  return refresh();
}

}  // namespace snp
