#include "rollout/steps/remove_last_nodes.h"

#include <algorithm>

#include "plan/removal/clear.h"
#include "rollout/steps/steps.h"

namespace snp {

Result<> LastNodesRemoval::attempt(OtherRollouts& others, OnDelete onDelete) {
  const Names nodes = pools_.inventory().nodesOfAllBut("", run_.snapshot());
  // Pods can land until the cordon. So the caller judges again, by a list from after it.
  const auto isOpen = [&](const std::string& name) { return !run_.snapshot().nodes.at(name).unschedulable; };
  if (std::ranges::any_of(nodes, isOpen)) {
    SNP_TRY(run_.mark(nodes, [](const Node&, NodeMarks& marks) { marks.cordoned = true; }));
    return run_.loadEverything();
  }
  if (!std::exchange(announcedStop_, true)) run_.phase("Stopping the pods, since no node will remain");
  SNP_TRY(stopPodsOn(run_, nodes));
  SNP_TRY(run_.mark(nodes, [](const Node&, NodeMarks& marks) { marks.leaving = marks.removing = true; }));

  const Stopwatch sinceListing(run_.clock());
  const Duration freshFor = freshnessFor(std::max(run_.listTime(), lookTime_));
  SNP_TRY(pools_.refresh());
  SNP_LET(balancers, pools_.cloud().balancers());
  SNP_TRY(run_.loadEverything());
  lookTime_ = sinceListing.elapsed();
  if (pools_.inventory().ownPools.empty()) return {};
  others.observe(run_.snapshot(), run_.clock().now(), run_.clock().wallNow());
  const Pool pool = pools_.inventory().ownPools.front().pool;
  const FreshView view{.snapshot = run_.snapshot(),
                       .inventory = pools_.inventory(),
                       .balancers = balancers,
                       .settings = run_.settings(),
                       .now = run_.clock().wallNow(),
                       .userKubeconfig = pools_.clients().userKubeconfig,
                       .others = &others,
                       .onDelete = onDelete};
  const auto clearance = clear({pool.id}, view, Intent::lastNodes);
  if (!clearance) return pauseFor(clearance.error());

  if (announcedPools_.insert(pool.id).second) run_.phase("Deleting pool " + pool.name);
  SNP_TRY(run_.mayGoOn());
  const auto obstacle = remover_.attempt(pools_.cloud(), *clearance, sinceListing, freshFor);
  if (remover_.mayHaveActed()) pools_.progress.poolsAskedToRemove.insert(pool.id);
  if (!obstacle) return fail(obstacle.error());
  if (*obstacle) return pauseFor(**obstacle);
  waitingSince_.reset();
  pools_.dropPool(pool.id);
  return {};
}

Result<> LastNodesRemoval::pauseFor(Wait obstacle) {
  const Instant now = run_.clock().now();
  if (!waitingSince_) waitingSince_ = now;
  obstacle.elapsed = now - *waitingSince_;
  if (!obstacle.limit) obstacle.limit = run_.settings().timeout;
  if (obstacle.expired()) return fail(obstacle.error());
  run_.show("", &obstacle);
  const Instant end = now + remover_.nextDelay();
  while (run_.clock().now() < end) SNP_TRY(run_.observe(end - run_.clock().now()));
  return {};
}

}  // namespace snp
