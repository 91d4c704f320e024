#include "plan/moving/spread.h"

#include <algorithm>
#include <functional>

#include "model/keys.h"

namespace snp {
namespace {

// Two workloads can each keep the other's nodes from emptying. After this long, a node need only be empty
// of the waiting workload's attached pods.
constexpr Duration deadlockTime = 15s;

bool isClosed(const DrainView& view, const Node& node) {
  return view.nodes[node.name].leaving ||
         (markedBy(node) == view.drain.lineage && view.nodes[node.name].marks.cordoned);
}

// The scheduler names each filter that refused a node.
bool isHeldBackBySpread(const Pod* pod) {
  return pod->node.empty() && pod->problem.find("topology spread") != std::string::npos;
}

using PodFilter = std::function<bool(const WorkloadIndex::PodOfWorkload&)>;

// The pods whose nodes keep their labels. The longer a replacement has waited, the fewer they are.
PodFilter podsThatKeepLabels(const Workload& waiting, Duration waited) {
  return [&waiting, waited](const WorkloadIndex::PodOfWorkload& entry) {
    if (entry.pod->terminating() || entry.workload->staysOnNode) return false;
    if (waited < deadlockTime) return true;
    return waited < 2 * deadlockTime && entry.workload == &waiting &&
           !entry.pod->annotations.contains(keys::detached);
  };
}

void hideClosedDomains(const DrainView& view, const std::string& key, const PodFilter& keepsLabels,
                       Table<Labels>& hidden) {
  Names openDomains;
  for (const auto& [name, node] : view.snapshot.nodes) {
    if (!isClosed(view, node)) openDomains.insert(valueOf(node.labels, key));
  }
  for (const auto& [name, node] : view.snapshot.nodes) {
    const std::string& domain = valueOf(node.labels, key);
    if (isClosed(view, node) && !domain.empty() && !openDomains.contains(domain) &&
        std::ranges::none_of(view.index.podsOn(name), keepsLabels)) {
      hidden[name][key] = domain;
    }
  }
}

const Pod* podInFullestDomain(const DrainView& view, const Workload& workload, const SpreadRule& rule) {
  const Pod& sample = *workload.pods.front();
  if (!rule.pods || !rule.pods->matches(sample.labels)) return nullptr;
  Table<std::vector<const Pod*>> domains;
  for (const auto& [name, node] : view.snapshot.nodes) {
    if (!isClosed(view, node) && !node.unschedulable && sample.spec->selects(node)) {
      domains.try_emplace(valueOf(node.labels, rule.topologyKey));
    }
  }
  domains.erase("");
  for (const Pod* pod : workload.pods) {
    const Node* node = lookUp(view.snapshot.nodes, pod->node);
    if (node == nullptr || pod->terminating()) continue;
    if (const auto domain = domains.find(valueOf(node->labels, rule.topologyKey)); domain != domains.end()) {
      domain->second.push_back(pod);
    }
  }
  if (domains.empty()) return nullptr;
  const auto [emptiest, fullest] =
      std::ranges::minmax_element(domains, {}, [](const auto& domain) { return domain.second.size(); });
  if (std::ssize(fullest->second) - std::ssize(emptiest->second) <= rule.maxSkew) return nullptr;
  const auto moved =
      std::ranges::find_if(fullest->second, [&](const Pod* pod) { return view.nodes[pod->node].arrival; });
  return moved == fullest->second.end() ? nullptr : *moved;
}

}  // namespace

const Pod* podHeldBackBySpread(const Workload& workload) {
  const auto held = std::ranges::find_if(workload.pods, isHeldBackBySpread);
  return held != workload.pods.end() ? *held : nullptr;
}

Table<Labels> labelsToHide(const DrainView& view, const std::vector<const Workload*>& awaiting,
                           MoveTimers& timers) {
  Table<Labels> hidden;
  for (const Workload* workload : awaiting) {
    const Pod* pending = podHeldBackBySpread(*workload);
    if (pending == nullptr) continue;
    Duration longestWait = 0s;
    for (const Pod* pod : workload->pods) {
      if (isHeldBackBySpread(pod))
        longestWait = std::max(longestWait, timers.heldFor(MoveCondition::podUnscheduled, pod->uid));
    }
    const PodFilter keepsLabels = podsThatKeepLabels(*workload, longestWait);
    for (const auto& rule : pending->spec->spread) {
      if (!rule.honoursTaints) hideClosedDomains(view, rule.topologyKey, keepsLabels, hidden);
    }
  }
  return hidden;
}

const Pod* podToRebalance(const DrainView& view, const Workload& workload) {
  if (workload.pods.empty()) return nullptr;
  for (const auto& rule : workload.pods.front()->spec->spread) {
    if (const Pod* pod = podInFullestDomain(view, workload, rule)) return pod;
  }
  return nullptr;
}

}  // namespace snp
