#include "plan/removal/deregistration.h"

#include <algorithm>

#include "plan/moving/placeholders.h"
#include "plan/moving/workload_status.h"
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

template <class Change>
void markLeaving(const Snapshot& snapshot, const Drain& drain, Step& step, Change change) {
  for (const auto& name : drain.leaving) {
    const Node& node = snapshot.nodes.at(name);
    NodeMarks marks = NodeMarks::of(node);
    change(marks);
    if (auto patch = patchToward(node, drain.lineage, marks)) step.actions.emplace_back(std::move(*patch));
  }
}

Step concluded(Step step) {
  if (!step.waits.empty() && step.waits.front().expired()) step.failure = step.waits.front().error();
  return step;
}

}  // namespace

Step Deregistration::exclude(const Snapshot& snapshot, const Drain& drain, Instant now) {
  timers_.advance(now);
  Step step;
  if (auto wait = awaitOtherWaysIn(snapshot, drain)) {
    step.waits.push_back(std::move(*wait));
    return concluded(std::move(step));
  }
  const bool unknownBalancer =
      !drain.leaving.empty() && std::ranges::any_of(snapshot.services, [&](const auto& entry) {
        return hasUnknownBalancer(entry.second, drain);
      });
  if (!unknownBalancer) return step;
  markLeaving(snapshot, drain, step, [](NodeMarks& marks) { marks.excluded = true; });
  if (!step.actions.empty() || !excludedAt_) excludedAt_ = now;
  if (const Duration elapsed = now - *excludedAt_; elapsed < settings_.deregisterDelay) {
    step.waits.push_back({"load balancers to drop the old nodes", "", elapsed, settings_.deregisterDelay});
    step.lookAgainIn = std::min(step.lookAgainIn, settings_.deregisterDelay - elapsed);
  }
  return step;
}

Step Deregistration::detach(const Snapshot& snapshot, const Drain& drain, Instant now) {
  Step step;
  stopIngress(snapshot, drain, now, step);
  if (const auto volume = whyVolumesRemain(snapshot, drain.leaving)) {
    step.waits.push_back({*volume, "Check the volume's CSI driver.",
                          timers_.heldFor(Awaited::volumeDetach, *volume), settings_.readyTimeout});
  }
  return concluded(std::move(step));
}

std::optional<Wait> Deregistration::awaitOtherWaysIn(const Snapshot& snapshot, const Drain& drain) {
  for (const auto& port : drain.balancers) {
    if (!port.isCurrent) return Wait{fmt::format("the cloud to tell the health of balancer {}", port.name)};
    if (const auto reason = whyBalancerNeedsThem(snapshot, drain, port)) {
      return Wait{*reason, "Check that the balancer's health check can reach the new nodes.",
                  timers_.heldFor(Awaited::healthyNewNodes, port.name),
                  settings_.readyTimeout + port.detection, ErrorKind::unhealthy};
    }
  }
  for (const auto& [key, service] : snapshot.services) {
    if (!service.localTraffic || !hasUnknownBalancer(service, drain)) continue;
    const Names serving = nodesServing(snapshot, service);
    if (!serving.empty() && std::ranges::includes(drain.leaving, serving) &&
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

// Under the policy Local a node fails its health check while its pod stops, and the pod serves until it has.
// So a DaemonSet's pod is stopped first, and its machine goes once the balancer has noticed.
void Deregistration::stopIngress(const Snapshot& snapshot, const Drain& drain, Instant now, Step& step) {
  for (const auto& port : drain.balancers) {
    const Service* service = serviceBehind(snapshot, port);
    if (service == nullptr || !service->localTraffic || !overlaps(port.members, drain.leaving)) continue;
    bool stoppable = true;
    for (const auto& [uid, workload] : groupWorkloads(snapshot)) {
      for (const Pod* pod : workload.pods) {
        if (!drain.leaving.contains(pod->node) || !selects(*service, *pod)) continue;
        // No pod finishes stopping on a node that is down.
        if (!snapshot.nodes.at(pod->node).ready) continue;
        if (!workload.traits.perNode) {
          stoppable = false;
          continue;
        }
        markLeaving(snapshot, drain, step, [](NodeMarks& marks) { marks.barred = true; });
        if (auto placeholder = pod->spec->tolerates(barrier()) ? missingPlaceholder(snapshot, drain, workload)
                                                               : std::nullopt) {
          step.actions.emplace_back(std::move(*placeholder));
        }
        if (!step.actions.empty()) return;
        step.waits.push_back({fmt::format("{} to stop", pod->key()), "",
                              timers_.heldFor(Awaited::ingressPodStop, pod->uid),
                              settings_.readyTimeout + pod->spec->gracePeriod});
        const Instant* asked = lookUp(askedToStop_, pod->uid);
        if (pod->terminating() || (asked != nullptr && now - *asked < 5s)) continue;
        askedToStop_[pod->uid] = now;
        step.actions.emplace_back(Evict{PodName::of(*pod)});
        return;
      }
    }
    if (stoppable && overlaps(port.healthy, drain.leaving)) {
      step.waits.push_back({fmt::format("balancer {} to drop the old nodes", port.name), "",
                            timers_.heldFor(Awaited::oldNodesDropped, port.name),
                            settings_.readyTimeout + port.detection});
    }
  }
}

}  // namespace snp
