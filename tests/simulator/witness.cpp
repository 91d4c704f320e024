#include "simulator/witness.h"

#include <algorithm>

#include "base/text.h"

namespace snp::sim {
namespace {

// From the last fresh list until the cloud has carried out the call that follows it.
constexpr Duration removalDelay = 600ms;
// How late a heartbeat may be before a run must miss it.
constexpr Duration heartbeatSlack = 8s;
// Longer than any app takes to start all its pods in turn.
constexpr Duration longestStart = 2min;

bool toleratesCordon(const Pod& pod) {
  return pod.spec->tolerates({"node.kubernetes.io/unschedulable", "", "NoSchedule"});
}

bool keepsCount(const App& app) {
  return app.kind == AppKind::deployment || app.kind == AppKind::statefulSet;
}

bool strategyAllowsSurge(const App& app) {
  return app.kind == AppKind::deployment && !app.recreate && app.maxSurge.value > 0;
}

bool isDetached(const Pod& pod) {
  return pod.annotations.contains("safenodepool/detached") && !pod.terminating();
}

bool lacksServedLabel(const World& world, const Pod& pod) {
  const App* app = world.appOf(pod);
  return app != nullptr && app->served && !pod.terminating() && !pod.labels.contains(servedLabel);
}

bool isOurs(std::string_view key) {
  return key.starts_with("safenodepool/") && key != "safenodepool/pool";
}

}  // namespace

Witness::Witness(World& world, const RolloutSettings& settings) : world_(world), settings_(settings) {
  world.beforePodStops = [this](const Pod& pod) { beforeStopping(pod); };
}

void Witness::object(const std::string& complaint) {
  world_.trace("BROKEN PROMISE: {}", complaint);
  complaints_.push_back(complaint);
}

void Witness::takeStock() {
  for (const auto& [name, app] : world_.apps) owed_[name] = readyPods(app, nullptr, 0s);
  for (const auto& [id, vm] : world_.vms) firstMachines_.insert(id);
}

void Witness::userCordons(const std::string& node) {
  world_.trace("USER cordons {}", node);
  world_.api.nodes.at(node).unschedulable = true;
  world_.publishNode(node);
  userCordons_.insert(node);
}

int Witness::owedTo(const App& app) {
  return owed_[app.name] = std::min(owed_[app.name], app.replicas);
}

int Witness::readyPods(const App& app, const Pod* except, Duration forAtLeast, Duration unknownSince) {
  const WallTime now = world_.wallNow();
  return static_cast<int>(std::ranges::count_if(world_.podsOf(app), [&](const Pod* pod) {
    if (pod == except || pod->terminating()) return false;
    if (world_.probeFailsUntil.contains(pod->uid) && (world_.failsOnlyItsProbe(*pod) || world_.answers(*pod)))
      return true;
    if (pod->lastExitAt && now - *pod->lastExitAt <= newsDelay) return true;
    const Vm* vm = lookUp(world_.vms, pod->node);
    if (vm != nullptr && vm->diedAt >= unknownSince &&
        world_.now <= *vm->diedAt + nodeGracePeriod + newsDelay)
      return true;
    return world_.answers(*pod) && now - *pod->readySince >= forAtLeast;
  }));
}

void Witness::beforeChange(const Labels& leases) {
  const bool entitled = std::ranges::any_of(leases, [&](const auto& taken) {
    const Lease* lease = lookUp(world_.api.leases, taken.first);
    // Nothing fences a holder off, so one that has just lost its Lease cannot know yet.
    return lease != nullptr &&
           (lease->holder == taken.second || world_.wallNow() - lease->acquiredAt <= newsDelay);
  });
  if (inWrongCluster) object("a run wrote with a kubeconfig that leads to another cluster");
  if (!entitled) object("a run wrote without holding the Lease");
}

void Witness::afterChange() {
  for (const auto& name : userCordons_) {
    const Node* node = lookUp(world_.api.nodes, name);
    if (node != nullptr && !node->unschedulable) object("the user's cordon was lifted from " + name);
  }
  int machines = 0;
  for (const auto& pool : world_.pools) {
    machines = pool.size + (countsAllPools && !severalLineages ? machines : 0);
    if (machines > mostMachines.value_or(machines)) object("a pool grew past size + maxSurge");
  }
  if (!severalLineages && world_.pools.size() == 1 && !world_.pools.front().marks.lineage.empty() &&
      world_.pools.front().marks.stage == Stage::finished) {
    if (const auto left = traces(); !left.empty()) object("the pool reads finished, but " + left.front());
  }
}

void Witness::afterDetaching(const Pod& pod) {
  const App& app = *world_.appOf(pod);
  // A node that has lost its hostname label frees a pod from its affinity, which the preview does not
  // foresee.
  const bool keepsAffinity = world_.api.nodes.at(pod.node).labels.contains("kubernetes.io/hostname");
  if (!strategyAllowsSurge(app) || (app.mustEvict && keepsAffinity))
    object(app.name + " was surged, which it forbids");
  if (heldUpSince || (app.changedAt && world_.now - *app.changedAt <= newsDelay)) return;
  int detached = 0;
  int attached = 0;
  for (const Pod* peer : world_.podsOf(app)) {
    if (!peer->terminating()) ++(peer->labels.contains("pod-template-hash") ? attached : detached);
  }
  if (detached + std::max(attached, app.replicas) > app.replicas + app.maxSurge.roundedUp(app.replicas)) {
    object(app.name + " was surged past its maxSurge");
  }
}

void Witness::afterReattaching(const Pod& pod) {
  const std::string& app = world_.appOf(pod)->name;
  reattachedAt_[app] = world_.wallNow();
  reattachedLate_.erase(app);
  if (heldUpSince) reattachedLate_.insert(app);
}

void Witness::beforeDeleting(const Pod& pod) {
  const bool isAskedFor =
      lastNodesGo ? mayStopLastPods : consentOf(*world_.appOf(pod)).move == Move::forceDelete;
  if (!isAskedFor) object(pod.name + " was deleted, not evicted");
  deletedByUs_.insert(pod.uid);
}

void Witness::beforeStopping(const Pod& pod) {
  const App* app = world_.appOf(pod);
  if (app != nullptr) checkConsentToStop(pod);
  if (app != nullptr && lastNodesGo) stoppedForGood_.insert(app->name);
  if (app == nullptr || lastNodesGo) return;
  if (app->kind == AppKind::job) object(pod.name + " was stopped before its Job had ended");
  if (evicting && !heldUpSince && world_.answers(pod) && app->name == "ingress") checkBalancerCanSpare(pod);
  checkTrafficHasLeft(pod);
  if (!keepsCount(*app)) return;
  if (evicting) {
    // A replacement that one pool's run takes back leaves nothing for the other to soak.
    const bool isTakenBack =
        severalLineages && !isDetached(pod) &&
        std::ranges::any_of(world_.podsOf(*app), [](const Pod* peer) { return isDetached(*peer); });
    if (!isTakenBack) lastEviction_[pod.node] = world_.now;
    removedSinceEviction_ = false;
    lastMoveOf_[app->name] = world_.now;
    movedOff_[pod.node].insert(app->name);
  }
  checkCapacityWithout(pod, evicting);
}

void Witness::checkCapacityWithout(const Pod& pod, bool byUs) {
  const App* app = world_.appOf(pod);
  const bool works = world_.answers(pod) || world_.failsOnlyItsProbe(pod);
  // What a Deployment does to its pods after an edit is between it and its user.
  if (!works || (!byUs && app->changedAt) || heldUpSince) return;
  // Among crashing pods, one that has only just turned ready can still look unready.
  if (!byUs && world_.vms.at(pod.node).is(flaw::podsCrash) && world_.wallNow() - *pod.readySince <= newsDelay)
    return;
  // With anti-affinity, whether an extra pod has room depends on the moment.
  const int mayLose = strategyAllowsSurge(*app) && !app->mustEvict && app->spec.antiAffinity.empty() ? 0 : 1;
  const bool justChanged = app->changedAt && world_.now - *app->changedAt <= newsDelay;
  const int left = readyPods(*app, &pod, byUs && !app->changedAt ? settings_.settle : 0s, 0s);
  if (left < owedTo(*app) - mayLose && !justChanged) {
    object(fmt::format("{} lost capacity: without {} it has {} of {} ready pods", app->name, pod.name, left,
                       owedTo(*app)));
  }
}

void Witness::checkBalancerCanSpare(const Pod& pod) {
  if (!world_.balancer || !world_.balancer->localTraffic || !world_.balancer->healthy.contains(pod.node))
    return;
  const bool other = std::ranges::any_of(world_.podsOf(*world_.appOf(pod)), [&](const Pod* peer) {
    const bool justCrashed = peer->lastExitAt && world_.wallNow() - *peer->lastExitAt <= 2 * newsDelay;
    return peer != &pod &&
           (justCrashed || (peer->serving() && world_.balancer->healthy.contains(peer->node)));
  });
  if (!other) object(pod.name + " was evicted while the balancer reached no other pod");
}

void Witness::beforeCreating(const Pool& pool, int size) {
  for (const auto& other : world_.pools) {
    // A pool's marks do not tell the version that its machines were made with.
    const bool older = std::ranges::any_of(
        world_.vmsOf(other.id), [&](const Vm* vm) { return vm->version.olderThan(world_.controlPlane); });
    if (other.marks == pool.marks && other.size == size && !older && !poolsInDoubt.contains(other.id))
      object("pool " + other.id + " was doubled");
  }
}

// No cordon keeps such a pod off, and no look can find it in time.
bool Witness::landedDuringRemoval(const Pod& pod) const {
  const Duration age = world_.wallNow() - pod.startedAt.value_or(pod.createdAt);
  return toleratesCordon(pod) &&
         ((!pod.ready && age <= removalDelay) || (blindSince && world_.now - age >= *blindSince));
}

void Witness::beforeRemoving(const Vm& vm) {
  removedSinceEviction_ = true;
  checkDataSurvives(vm);
  checkConsentToRemove(vm);
  const Node* node = lookUp(world_.api.nodes, vm.id);
  if (node == nullptr || !node->ready || vm.diedAt) return;
  for (const auto& [key, pod] : world_.api.pods) {
    const App* app = world_.appOf(pod);
    if (pod.node == vm.id && app != nullptr && app->kind == AppKind::daemonSet) checkIsNoEndpoint(pod, vm);
    if (pod.node == vm.id && app != nullptr && app->kind != AppKind::daemonSet && !pod.finished() &&
        !isGivenUp(*app) && !landedDuringRemoval(pod) &&
        (!lastNodesGo || (pod.ready && pod.createdAt < world_.wallNow() - 1min &&
                          !(toleratesCordon(pod) && stoppedForGood_.contains(app->name))))) {
      object(fmt::format("machine {} was removed under {}", vm.id, pod.name));
    }
  }
  if (lastNodesGo) return;
  const Duration* emptied = lookUp(lastEviction_, vm.id);
  // A death in the soak must be noticed. A later one can follow the node's last heartbeat too closely.
  const Duration soakEnd = emptied != nullptr ? *emptied + settings_.soak : 0s;
  const Duration tooRecent = std::max(soakEnd, world_.now - world_.heartbeatInterval - heartbeatSlack);
  for (const auto& name : movedOff_[vm.id]) {
    const App& app = world_.apps.at(name);
    const bool justChanged = app.changedAt && world_.now - *app.changedAt <= newsDelay;
    // Another pool's run may take its next pod while this removal is on its way.
    if (severalLineages && lastMoveOf_.at(name) >= blindSince.value_or(world_.now - removalDelay)) continue;
    if (!justChanged && readyPods(app, nullptr, 0s, tooRecent) + strandedPods(app) < owedTo(app)) {
      object(fmt::format("machine {} was removed before {} was as ready as it had been", vm.id, name));
    }
  }
  for (const auto& [name, attachment] : world_.api.attachments) {
    // Each volume is named after its pod.
    const Pod* user = lookUp(world_.api.pods, "shop/" + attachment.volume);
    const bool justLanded = user != nullptr && user->node == vm.id && landedDuringRemoval(*user);
    const bool isLeft = user != nullptr && isGivenUp(*world_.appOf(*user));
    if (attachment.node == vm.id && !justLanded && !isLeft)
      object(fmt::format("machine {} was removed with a volume attached", vm.id));
  }
  if (firstMachines_.contains(vm.id) && emptied != nullptr && world_.now - *emptied < settings_.soak) {
    object(fmt::format("machine {} was removed with no soak", vm.id));
  }
  const bool joinedTooLate = blindSince && vm.joinsAt >= *blindSince;
  if (world_.balancer && world_.balancer->localTraffic && world_.balancer->healthy.contains(vm.id) &&
      !joinedTooLate) {
    object(fmt::format("machine {} was removed while the balancer sent to it", vm.id));
  }
}

// A StatefulSet replaces such a pod only once its machine has gone.
int Witness::strandedPods(const App& app) {
  return static_cast<int>(std::ranges::count_if(world_.podsOf(app), [&](const Pod* pod) {
    return app.kind == AppKind::statefulSet && pod->terminating() && world_.vms.at(pod->node).diedAt;
  }));
}

void Witness::checkDataSurvives(const Vm& vm) {
  const bool givenUp = std::ranges::any_of(settings_.overrides, &Override::allowDataLoss);
  for (const auto& [name, volume] : world_.api.volumes) {
    const Duration* addedAt = lookUp(world_.volumeAddedAt, name);
    const bool cameTooLate = blindSince && addedAt != nullptr && *addedAt >= *blindSince;
    if (volume.local && !givenUp && !cameTooLate &&
        volume.nodeAffinity.front().labels.matches({{"kubernetes.io/hostname", vm.id}}))
      object(fmt::format("machine {} was removed with the only copy of {}", vm.id, name));
  }
}

bool Witness::anyMachineDied() const {
  return std::ranges::any_of(world_.vms, [](const auto& entry) { return entry.second.diedAt.has_value(); });
}

std::vector<std::string> Witness::traces() const {
  std::vector<std::string> found;
  for (const auto& [name, node] : world_.api.nodes) {
    if (world_.vms.at(name).removedAt) continue;
    if (node.unschedulable && !userCordons_.contains(name)) found.push_back(name + " is cordoned");
    if (!node.labels.contains("kubernetes.io/hostname")) found.push_back(name + " lacks its hostname label");
    for (const auto& [key, value] : node.annotations) found.push_back(fmt::format("{} has {}", name, key));
    for (const auto& [key, value] : node.labels) {
      if (isOurs(key) || key.ends_with("load-balancers"))
        found.push_back(fmt::format("{} has {}", name, key));
    }
    for (const auto& taint : node.taints) {
      if (isOurs(taint.key)) found.push_back(fmt::format("{} has the taint {}", name, taint.key));
    }
  }
  for (const auto& [key, pod] : world_.api.pods) {
    if (isDetached(pod)) found.push_back(pod.name + " is detached");
    if (lacksServedLabel(world_, pod)) found.push_back(pod.name + " is out of its Service");
    if (pod.ns == "kube-system" && !world_.vms.at(pod.node).removedAt)
      found.emplace_back("a placeholder stands");
  }
  return found;
}

void Witness::expectNoneDetached() {
  for (const auto& [key, pod] : world_.api.pods) {
    if (isDetached(pod)) object(pod.name + " was left detached");
    if (lacksServedLabel(world_, pod)) object(pod.name + " was left out of its Service");
  }
}

void Witness::expectClean() {
  if (const auto left = traces(); !left.empty()) object("in the end " + listSome(left));
}

void Witness::expectWhole() {
  // A run waits for replacements before it removes a machine. One that removes none need not.
  // Nor can it, for a StatefulSet's pod that goes only with its dead machine.
  Duration end = world_.now + (removedSinceEviction_ && !anyMachineDied() ? 0s : longestStart);
  // The story's own crash may outlast the run.
  for (const auto& [uid, downUntil] : world_.downUntil) end = std::max(end, downUntil + 1s);
  for (const auto& entry : world_.apps) {
    const auto& [name, app] = entry;
    const auto lacks = [&] { return readyPods(entry.second, nullptr, 0s) < owedTo(entry.second); };
    if (!keepsCount(app) || isGivenUp(app)) continue;
    while (lacks() && world_.now < end) world_.advance(1s);
    if (lacks()) object("in the end " + name + " lacks pods");
  }
}

}  // namespace snp::sim
