#include <algorithm>
#include <limits>

#include "simulator/control_plane.h"

namespace snp::sim {
namespace {

int64_t cpuOf(const Pod& pod) {
  const int64_t* cpu = lookUp(pod.spec->requests, "cpu");
  return cpu != nullptr ? *cpu : 0;
}

bool haveOneOwner(const Pod& a, const Pod& b) {
  return a.controller && b.controller && a.controller->uid == b.controller->uid;
}

bool toleratesNode(const Pod& pod, const Node& node) {
  if (node.unschedulable && !pod.spec->tolerates({"node.kubernetes.io/unschedulable", "", "NoSchedule"})) {
    return false;
  }
  return std::ranges::all_of(
      node.taints, [&](const Taint& taint) { return !taint.keepsPodsOff() || pod.spec->tolerates(taint); });
}

// Whether `owner`'s anti-affinity forbids the two pods on these nodes.
bool repels(const Pod& owner, const Pod& other, const Node& a, const Node& b) {
  return std::ranges::any_of(owner.spec->antiAffinity, [&](const AffinityTerm& term) {
    const std::string& domain = valueOf(a.labels, term.topologyKey);
    return !domain.empty() && domain == valueOf(b.labels, term.topologyKey) &&
           term.pods->matches(other.labels);
  });
}

// Every node that has the key is a domain, cordoned or not. Terminating pods do not count.
bool keepsSpread(const Snapshot& api, const Node& node, const SpreadRule& rule) {
  if (!node.labels.contains(rule.topologyKey)) return false;
  Table<int> counts;
  for (const auto& [name, other] : api.nodes) {
    if (!other.labels.contains(rule.topologyKey)) continue;
    int& count = counts[valueOf(other.labels, rule.topologyKey)];
    for (const auto& [key, peer] : api.pods) {
      count += peer.node == name && !peer.terminating() && rule.pods->matches(peer.labels) ? 1 : 0;
    }
  }
  int fewest = std::numeric_limits<int>::max();
  for (const auto& [domain, count] : counts) fewest = std::min(fewest, count);
  return counts.at(valueOf(node.labels, rule.topologyKey)) + 1 - fewest <= rule.maxSkew;
}

// The first pod of a kind that follows itself may go anywhere.
bool meetsAffinity(const Snapshot& api, const Pod& pod, const Node& node, const AffinityTerm& term) {
  bool anyMatches = false;
  for (const auto& [key, other] : api.pods) {
    const Node* host = other.finished() ? nullptr : lookUp(api.nodes, other.node);
    if (host == nullptr || !host->labels.contains(term.topologyKey) || !term.pods->matches(other.labels))
      continue;
    if (valueOf(host->labels, term.topologyKey) == valueOf(node.labels, term.topologyKey)) return true;
    anyMatches = true;
  }
  return !anyMatches && term.pods->matches(pod.labels);
}

// Lower is better. None if the pod cannot run there.
std::optional<int> costOf(const Snapshot& api, const Pod& pod, const Node& node) {
  if (!toleratesNode(pod, node) || !pod.spec->selects(node)) return std::nullopt;
  int cost = 0;
  int64_t freeCpu = node.allocatable.at("cpu") - cpuOf(pod);
  for (const auto& [key, other] : api.pods) {
    const Node* host = other.finished() ? nullptr : lookUp(api.nodes, other.node);
    if (host == nullptr) continue;
    if (repels(pod, other, node, *host) || repels(other, pod, node, *host)) return std::nullopt;
    // The scheduler prefers the emptiest node, and counts a pod with no request as 100m.
    cost += host == &node ? static_cast<int>(std::max<int64_t>(cpuOf(other), 100) / 100) : 0;
    // Its default spread of an owner's pods over the nodes outweighs that.
    cost += host == &node && !other.terminating() && haveOneOwner(pod, other) ? 40 : 0;
    freeCpu -= host == &node ? cpuOf(other) : 0;
  }
  if (freeCpu < 0) return std::nullopt;
  for (const auto& term : pod.spec->affinity) {
    if (!meetsAffinity(api, pod, node, term)) return std::nullopt;
  }
  for (const auto& rule : pod.spec->spread) {
    if (!keepsSpread(api, node, rule)) return std::nullopt;
  }
  for (const auto& taint : node.taints) cost += pod.spec->tolerates(taint) ? 0 : 1000;
  return cost;
}

}  // namespace

void runScheduler(World& world) {
  for (auto& [key, pod] : world.api.pods) {
    if (!pod.node.empty() || pod.terminating()) continue;
    std::optional<std::pair<int, std::string>> best;
    for (const auto& [name, node] : world.api.nodes) {
      const auto cost = costOf(world.api, pod, node);
      if (cost && (!best || *cost < best->first)) best = {*cost, name};
    }
    if (!best && !pod.problem.empty()) continue;
    pod.node = best ? best->second : "";
    pod.problem = best ? ""
                  : pod.spec->spread.empty()
                      ? "Unschedulable: no node is available"
                      : "Unschedulable: node(s) didn't match pod topology spread constraints";
    world.trace("  {} goes to {}", pod.name, best ? pod.node : "no node");
    world.publishPod(key);
  }
}

}  // namespace snp::sim
