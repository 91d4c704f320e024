#include "plan/preflight/imagined_nodes.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>

#include "model/keys.h"
#include "plan/node_marks.h"
#include "plan/pools/node_readiness.h"
#include "plan/scheduling/fit.h"

namespace snp {
namespace {

constexpr int64_t plenty = int64_t{1} << 48;

bool has(const std::vector<Taint>& taints, const Taint& taint) {
  return std::ranges::find(taints, taint) != taints.end();
}

Node withoutOurMarks(Node node) {
  NodeMarks marks = NodeMarks::of(node);
  if (marks.cordoned) {
    node.unschedulable = false;
    std::erase_if(node.taints, [](const Taint& taint) { return taint.key == keys::unschedulable; });
  }
  node.labels.erase(keys::leaving);
  node.labels.merge(marks.hiddenLabels);
  return node;
}

// Several labels repeat a node's name or zone, such as those of CSI drivers.
void replaceValue(Labels& labels, const std::string& from, const std::string& to) {
  if (from.empty()) return;
  for (auto& [key, value] : labels) {
    if (value == from) value = to;
  }
}

// With nothing to go by, a node is large enough: only what is certain may block.
Node blankNode() {
  Node node;
  node.labels = {{"kubernetes.io/os", "linux"}};
  node.allocatable = {{"cpu", plenty}, {"memory", plenty}, {"ephemeral-storage", plenty}, {"pods", plenty}};
  node.capacity = node.allocatable;
  return node;
}

bool comesFromCloud(const ExpectedNodes& expected) {
  return !expected.logicalName.empty();
}

// Whether a kubelet, a cloud or a driver has set it, and will set it again.
bool isSetForEachNode(const Node& node, const std::string& key, const std::string& value,
                      const std::vector<std::string>& cloudDomains) {
  if (value == node.name || (!value.empty() && value == valueOf(node.labels, keys::zone))) return true;
  const std::string domain = key.substr(0, key.find('/'));
  if (domain == key || domain.starts_with("node-role.") || domain.starts_with("node-restriction."))
    return false;
  constexpr std::array makers{"kubernetes.io", "k8s.io", "nvidia.com", "safenodepool"};
  const auto owns = [&](const std::string& maker) {
    return domain == maker || domain.ends_with("." + maker);
  };
  return std::ranges::any_of(makers, owns) || std::ranges::any_of(cloudDomains, owns);
}

// With no cloud to ask, a taint counts if every old node has it: others tell of one machine's trouble.
std::vector<Taint> newTaints(const std::vector<const Node*>& old, const ExpectedNodes& expected) {
  const auto carries = [](const Taint& taint) {
    return [&taint](const Node* n) { return has(n->taints, taint); };
  };
  std::vector<Taint> taints;
  for (const Taint& taint :
       old.empty() || comesFromCloud(expected) ? std::vector<Taint>{} : old.front()->taints) {
    const bool passing = taint.key.starts_with("node.kubernetes.io/") ||
                         taint.key.starts_with("node.cloudprovider.kubernetes.io/") ||
                         taint.key.ends_with("ClusterAutoscaler") || PoolMarks::ownsLabel(taint.key);
    if (!passing && !has(expected.former.taints, taint) && std::ranges::all_of(old, carries(taint))) {
      taints.push_back(taint);
    }
  }
  for (const Taint& taint : expected.machines.taints) {
    const bool forStartUp =
        !old.empty() && has(expected.former.taints, taint) && std::ranges::none_of(old, carries(taint));
    if (!forStartUp && !namesStartUp(taint) && !has(taints, taint)) taints.push_back(taint);
  }
  return taints;
}

void applyForecast(Node& node, NodeForecast forecast) {
  const int64_t* usual = lookUp(forecast.usualPodLimits, valueOf(node.labels, keys::instanceType));
  if (usual != nullptr && *usual != node.capacity["pods"]) forecast.capacity.erase("pods");
  for (const auto& [key, value] : forecast.labels) node.labels[key] = value;
  for (const auto& key : forecast.perPoolLabels) node.labels[key] = unknownLabelValue;
  for (const auto& [name, amount] : forecast.capacity) {
    const int64_t reserved = std::max<int64_t>(0, node.capacity[name] - node.allocatable[name]);
    node.capacity[name] = amount;
    node.allocatable[name] = std::max<int64_t>(0, amount - reserved);
  }
}

Node modelledOn(const Snapshot& snapshot, const Node& prototype, const ExpectedNodes& expected,
                std::string name) {
  Node node;
  node.name = std::move(name);
  node.ready = true;
  node.labels = prototype.labels;
  node.capacity = prototype.capacity;
  node.allocatable = prototype.allocatable;
  replaceValue(node.labels, prototype.name, node.name);
  node.labels[keys::hostname] = node.name;
  for (const auto& [key, value] : expected.former.labels) node.labels.erase(key);
  if (expected.forecast) applyForecast(node, *expected.forecast);
  for (const auto& [key, value] : expected.machines.labels) node.labels[key] = value;
  if (!expected.logicalName.empty()) node.labels[keys::pool] = expected.logicalName;
  if (const Resources* limits = lookUp(snapshot.attachLimits, prototype.name)) {
    for (const auto& [driver, limit] : *limits) node.allocatable[attachLimitPrefix + driver] = limit;
  }
  return node;
}

using ByZone = Table<std::vector<const Node*>>;

// The zones take turns, so that a smaller pool still reaches them all.
std::vector<const Node*> interleaved(const ByZone& byZone, size_t total) {
  std::vector<const Node*> nodes;
  for (size_t round = 0; nodes.size() < total; ++round) {
    for (const auto& [zone, members] : byZone) {
      if (round < members.size()) nodes.push_back(members[round]);
    }
  }
  return nodes;
}

}  // namespace

AddedLabels addedLabels(const Snapshot& snapshot, const PreflightInput& input) {
  const ExpectedNodes& expected = input.expected;
  const NodeForecast forecast = expected.forecast.value_or(NodeForecast{});
  Table<size_t> carriers;
  size_t nodes = 0;
  for (const auto& name : input.leaving) {
    const Node* node = lookUp(snapshot.nodes, name);
    // One that has yet to start may lack what its DaemonSets add.
    if (node == nullptr || (!node->ready && nodes > 0)) continue;
    ++nodes;
    for (const auto& [key, value] : withoutOurMarks(*node).labels) {
      const bool isDeclared = expected.machines.labels.contains(key) ||
                              expected.former.labels.contains(key) || forecast.labels.contains(key) ||
                              forecast.perPoolLabels.contains(key);
      if (!isDeclared && !isSetForEachNode(*node, key, value, input.cloudDomains)) ++carriers[key];
    }
  }
  AddedLabels added;
  for (const auto& [key, count] : carriers) {
    if (comesFromCloud(expected)) {
      (count < nodes ? added.lost : added.doubtful).insert(key);
    } else if (count < nodes) {
      added.doubtful.insert(key);
    }
  }
  return added;
}

std::vector<Node> imagineNodes(const Snapshot& snapshot, const PreflightInput& input) {
  std::vector<Node> nodes;
  std::deque<Node> unmarked;
  std::vector<const Node*> old;
  ByZone byZone;
  for (const auto& [name, node] : snapshot.nodes) {
    if (input.leaving.contains(name)) {
      old.push_back(markedBy(node).empty() ? &node : &unmarked.emplace_back(withoutOurMarks(node)));
      byZone[valueOf(old.back()->labels, keys::zone)].push_back(old.back());
    } else if (!input.lineage.empty() && markedBy(node) == input.lineage) {
      nodes.push_back(withoutOurMarks(node));
    }
  }

  const ExpectedNodes& expected = input.expected;
  const Node blank = blankNode();
  const auto prototypes = old.empty() ? std::vector{&blank} : interleaved(byZone, old.size());
  const auto zones = expected.forecast ? expected.forecast->zones : std::vector<std::string>{};
  const auto taints = newTaints(old, expected);
  const Names lost = addedLabels(snapshot, input).lost;
  // An autoscaler will add a node to each zone that needs one.
  const size_t least = input.mayGrow ? std::max({zones.size(), byZone.size(), size_t{1}}) : 0;
  const size_t count = std::max(least, static_cast<size_t>(std::max(expected.count, 0)));
  for (size_t index = 0; index < count; ++index) {
    const Node* prototype = prototypes[index % prototypes.size()];
    const std::string zone = zones.empty() ? "" : zones[index % zones.size()];
    if (const auto* peers = zones.empty() ? nullptr : lookUp(byZone, zone)) {
      prototype = (*peers)[index / zones.size() % peers->size()];
    }
    Node node = modelledOn(snapshot, *prototype, expected, fmt::format("(new {})", index + 1));
    node.taints = taints;
    for (const auto& key : lost) node.labels.erase(key);
    if (!zone.empty()) {
      replaceValue(node.labels, valueOf(prototype->labels, keys::zone), zone);
      node.labels[keys::zone] = zone;
    }
    nodes.push_back(std::move(node));
  }
  return nodes;
}

}  // namespace snp
