#include "plan/removal/deregistration.h"

#include <algorithm>

#include "plan/node_marks.h"
#include "plan/overrides.h"
#include "plan/removal/attached_volumes.h"

namespace snp {
namespace {

bool overlaps(const Names& a, const Names& b) {
  return std::ranges::any_of(a, [&](const std::string& name) { return b.contains(name); });
}

// Null if the port leads to no Service that we know.
const Service* serviceBehind(const Snapshot& snapshot, const BalancerPort& port) {
  const auto found =
      std::ranges::find_if(snapshot.services, [&](const auto& entry) { return port.carries(entry.second); });
  return found == snapshot.services.end() ? nullptr : &found->second;
}

Names nodesServing(const Snapshot& snapshot, const Service& service) {
  Names nodes;
  for (const auto& [key, pod] : snapshot.pods) {
    if (pod.serving() && selects(service, pod)) nodes.insert(pod.node);
  }
  return nodes;
}

// The user lets its pods stop with their machines.
bool isGivenUp(const Snapshot& snapshot, const RolloutSettings& settings, const Service& service) {
  const auto pods = inNamespace(snapshot.pods, service.ns);
  return std::all_of(pods.begin(), pods.end(), [&](const auto& entry) {
    const Pod& pod = entry.second;
    return !pod.serving() || !selects(service, pod) ||
           overrideFor(settings, Workload::of(snapshot, pod), pod).move == Move::leave;
  });
}

std::optional<std::string> whyBalancerNeedsThem(const Snapshot& snapshot, const Drain& drain,
                                                const BalancerPort& port) {
  if (!overlaps(port.healthy, drain.leaving)) return std::nullopt;
  const Service* service = serviceBehind(snapshot, port);
  Names expected;
  if (service != nullptr)
    expected = service->localTraffic ? nodesServing(snapshot, *service) : drain.arrivals;
  for (const auto& name : expected) {
    if (drain.arrivals.contains(name) && port.members.contains(name) && !port.healthy.contains(name)) {
      return fmt::format("node {} to be healthy at balancer {}", name, port.name);
    }
  }
  if (std::ranges::includes(drain.leaving, port.healthy)) {
    return fmt::format("a node that stays to be healthy at balancer {}", port.name);
  }
  return std::nullopt;
}

void excludeLeaving(const Snapshot& snapshot, const Drain& drain, Step& step) {
  for (const auto& name : drain.leaving) {
    const Node& node = snapshot.nodes.at(name);
    NodeMarks marks = NodeMarks::of(node);
    marks.excluded = true;
    if (auto patch = patchToward(node, drain.lineage, marks)) step.actions.emplace_back(std::move(*patch));
  }
}

// Since when the Service's balancer could send to a node that stays. None if it cannot.
std::optional<WallTime> hasOtherWayInSince(const Snapshot& snapshot, const Drain& drain,
                                           const Service& service) {
  std::optional<WallTime> earliest;
  const auto note = [&](const Node* node, WallTime since) {
    if (node != nullptr && node->ready && !drain.leaving.contains(node->name) && !isExcluded(*node))
      earliest = std::min(since, earliest.value_or(since));
  };
  if (!service.localTraffic) {
    for (const auto& [name, node] : snapshot.nodes) note(&node, node.createdAt);
    return earliest;
  }
  for (const auto& [key, pod] : inNamespace(snapshot.pods, service.ns)) {
    if (pod.serving() && selects(service, pod))
      note(lookUp(snapshot.nodes, pod.node), pod.readySince.value_or(pod.createdAt));
  }
  return earliest;
}

Step concluded(Step step) {
  if (!step.waits.empty() && step.waits.front().expired()) step.failure = step.waits.front().error();
  return step;
}

}  // namespace

Step Deregistration::exclude(const Snapshot& snapshot, const Drain& drain, const Traffic& traffic,
                             Instant now, WallTime wallNow) {
  timers_.advance(now);
  now_ = now;
  firstAskedAt_ = firstAskedAt_.value_or(now);
  Step step;
  if (auto wait = awaitOtherWaysIn(snapshot, drain, traffic, wallNow)) {
    step.waits.push_back(std::move(*wait));
    return concluded(std::move(step));
  }
  const auto delay = drain.leaving.empty() ? std::nullopt : traffic.longestDeregisterDelay();
  if (!delay) return step;
  excludeLeaving(snapshot, drain, step);
  if (!step.actions.empty() || !excludedAt_) excludedAt_ = now;
  if (const Duration elapsed = now - *excludedAt_; elapsed < *delay) {
    step.waits.push_back({"load balancers to drop the old nodes", "", elapsed, delay});
    step.lookAgainIn = std::min(step.lookAgainIn, *delay - elapsed);
  }
  return step;
}

Step Deregistration::awaitVolumes(const Snapshot& snapshot, const Drain& drain) {
  Step step;
  if (const auto volume = whyVolumesRemain(snapshot, drain.leaving)) {
    step.waits.push_back({*volume, "Check the volume's CSI driver.",
                          timers_.heldFor(Awaited::volumeDetach, *volume), settings_.readyTimeout});
  }
  return concluded(std::move(step));
}

std::optional<Wait> Deregistration::awaitOtherWaysIn(const Snapshot& snapshot, const Drain& drain,
                                                     const Traffic& traffic, WallTime wallNow) {
  for (const auto& port : drain.balancers) {
    if (!port.isCurrent) return Wait{fmt::format("the cloud to tell the health of balancer {}", port.name)};
    if (const auto reason = whyBalancerNeedsThem(snapshot, drain, port)) {
      return Wait{*reason, "Check that the balancer's health check can reach the new nodes.",
                  timers_.heldFor(Awaited::healthyNewNodes, port.name),
                  settings_.readyTimeout + port.detection, ErrorKind::unhealthy};
    }
  }
  for (const auto& [key, service] : snapshot.services) {
    if (drain.leaving.empty() || !traffic.hasUnknownBalancer(service)) continue;
    if (const auto since = hasOtherWayInSince(snapshot, drain, service)) {
      // On the way back, those nodes may only just have rejoined the balancer, so their age does not count.
      // Our own wait always counts, so that a cluster whose clock is ahead cannot prolong it.
      const Duration asked = now_ - firstAskedAt_.value_or(now_);
      const Duration known = drain.goingBack ? asked : std::max<Duration>(wallNow - *since, asked);
      const Duration delay = traffic.deregisterDelayOf(service);
      if (known < delay)
        return Wait{.text = fmt::format("the balancer of Service {} to add the nodes that stay", key),
                    .elapsed = known,
                    .limit = delay};
    } else if (service.localTraffic && overlaps(nodesServing(snapshot, service), drain.leaving) &&
               !isGivenUp(snapshot, settings_, service)) {
      return Wait{
          fmt::format("Service {} (externalTrafficPolicy: Local) to have a ready pod on a node that stays",
                      key),
          "Let its pods run on the new nodes.", timers_.heldFor(Awaited::localEndpoint, key),
          settings_.readyTimeout};
    }
  }
  return std::nullopt;
}

Step Deregistration::awaitHealthChecks(const Snapshot& snapshot, const Drain& drain) {
  Step step;
  for (const auto& port : drain.balancers) {
    const Service* service = serviceBehind(snapshot, port);
    if (service == nullptr || !service->localTraffic) continue;
    // A pod that the user lets stop with its machine keeps its node healthy to the end.
    const Names serving = nodesServing(snapshot, *service);
    const auto isToBeDropped = [&](const std::string& name) {
      return drain.leaving.contains(name) && !(serving.contains(name) && snapshot.nodes.at(name).ready);
    };
    if (std::ranges::none_of(port.healthy, isToBeDropped)) continue;
    step.waits.push_back({fmt::format("balancer {} to drop the old nodes", port.name), "",
                          timers_.heldFor(Awaited::oldNodesDropped, port.name),
                          settings_.readyTimeout + port.detection});
  }
  return concluded(std::move(step));
}

}  // namespace snp
