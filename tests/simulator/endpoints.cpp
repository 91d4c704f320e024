// The way of a request: the EndpointSlice controller, kube-proxy, and a balancer that sends to pods.
#include <algorithm>

#include "simulator/control_plane.h"

namespace snp::sim {
namespace {

constexpr Duration proxySyncPeriod = 1s;

// client-go's reflector doubles its pause up to 30 s, and adds up to as much again by chance.
class ReflectorPauses {
 public:
  explicit ReflectorPauses(Dice& dice) : dice_(dice) {}

  Duration next() {
    const Duration pause = std::exchange(least_, std::min<Duration>(2 * least_, 30s));
    return pause + dice_.upTo(pause);
  }

 private:
  Dice& dice_;
  Duration least_ = 800ms;
};

}  // namespace

void runEndpoints(World& world) {
  Names ready;
  Names targets;
  for (const auto& [name, app] : world.apps) {
    if (!app.served) continue;
    EndpointSlice slice;
    for (const Pod* pod : world.podsOf(app)) {
      // A pod is listed once it has an address.
      if (pod->phase != PodPhase::running || !pod->labels.contains(servedLabel)) continue;
      (pod->serving() ? slice.ready : slice.unready).push_back(pod->uid);
      // Such a balancer goes by the pod's containers, and not by its Ready condition.
      if (pod->serving() || (world.isWithdrawn(*pod) && !pod->terminating())) targets.insert(pod->uid);
    }
    std::ranges::sort(slice.ready);
    std::ranges::sort(slice.unready);
    ready.insert(slice.ready.begin(), slice.ready.end());
    const std::string key = "shop/" + name + "/slice";
    EndpointSlice& stored = world.api.slices[key];
    if (stored.ready == slice.ready && stored.unready == slice.unready) continue;
    stored = std::move(slice);
    world.publishSlice(key);
  }
  for (auto& [uid, listing] : world.listings) listing.ready = false;
  for (const auto& uid : ready) world.listings[uid].ready = true;
  for (auto& [uid, listing] : world.listings) {
    if (targets.contains(uid) || listing.isTarget) listing.lastTargetAt = world.now;
    listing.isTarget = targets.contains(uid);
  }
}

void runProxies(World& world) {
  if (world.now < world.proxiesWatchAgainAt || world.now % proxySyncPeriod != 0s) return;
  for (const auto& [uid, listing] : world.listings) {
    if (listing.ready) {
      world.proxied.insert(uid);
    } else {
      world.proxied.erase(uid);
    }
  }
}

bool isBalancerTarget(const World& world, const std::string& podUid) {
  const Listing* listing = lookUp(world.listings, podUid);
  return listing != nullptr && (listing->isTarget || listing->lastTargetAt > world.now - world.balancerLag);
}

void restartServer(World& world, Duration downFor) {
  world.trace("FAULT the API server is down for {}", formatDuration(downFor));
  world.serverDownSince = world.now;
  world.serverDownUntil = world.now + downFor;
  ReflectorPauses pauses(world.dice);
  Duration nextTry = world.now;
  while (nextTry < world.serverDownUntil) nextTry += pauses.next();
  // The new server has no history to watch from, so the proxy pauses once more and then lists.
  world.proxiesWatchAgainAt = std::max(world.proxiesWatchAgainAt, nextTry + pauses.next());
}

}  // namespace snp::sim
