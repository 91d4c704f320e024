#include "rollout/node_route.h"

#include <algorithm>

#include "base/text.h"
#include "model/keys.h"
#include "plan/node_marks.h"
#include "plan/other_rollouts.h"
#include "plan/pools/node_readiness.h"

namespace snp {
namespace {

constexpr size_t mostSuggestions = 12;

bool namesPool(const std::string& key) {
  const std::string lower = lowerCase(key);
  return std::ranges::any_of(std::initializer_list<const char*>{"pool", "group", "deployment-name"},
                             [&](const char* word) { return lower.find(word) != std::string::npos; });
}

bool namesKind(const std::string& key) {
  return key == keys::instanceType || key == keys::zone || key.starts_with("node-role.kubernetes.io/");
}

bool namesHost(const std::string& key) {
  return key == keys::hostname;
}

Names openWorkers(const Snapshot& snapshot, const std::string& lineage) {
  Names workers = workersAmong(snapshot, {});
  for (const auto& [name, node] : snapshot.nodes) {
    if (markedBy(node) == lineage && NodeMarks::of(node).cordoned) workers.insert(name);
  }
  return workers;
}

}  // namespace

Names selectNodes(const Snapshot& snapshot, const Selector& selector) {
  Names names;
  for (const auto& [name, node] : snapshot.nodes) {
    Labels labels = node.labels;
    labels.merge(NodeMarks::of(node).hiddenLabels);
    if (selector.matches(labels)) names.insert(name);
  }
  return names;
}

std::string suggestSelectors(const Snapshot& snapshot) {
  if (snapshot.nodes.empty()) return "The cluster has no nodes: check the kubeconfig and its context.";
  Table<int> counts;
  for (const auto likely : {namesPool, namesKind, namesHost}) {
    for (const auto& [name, node] : snapshot.nodes) {
      for (const auto& [key, value] : node.labels) {
        // The labels of a rollout in flight name no pool.
        const bool passing = key.starts_with("safenodepool/") && key != keys::pool;
        if (likely(key) && !passing) ++counts[fmt::format("{}={}", key, value)];
      }
    }
    if (!counts.empty()) break;
  }
  if (counts.empty()) return "See the nodes' labels with `kubectl get nodes --show-labels`.";
  std::string text = "These labels look like pools:";
  size_t shown = 0;
  for (const auto& [label, count] : counts) {
    if (shown++ < mostSuggestions) text += fmt::format("\n  {} ({})", label, counted(count, "node"));
  }
  if (shown > mostSuggestions) text += fmt::format("\n  ... and {} more", shown - mostSuggestions);
  return text;
}

Names Route::sources(const Snapshot& snapshot) const {
  Names names;
  for (const auto& selector : from) names.merge(selectNodes(snapshot, selector));
  for (const auto& name : to ? selectNodes(snapshot, *to) : Names{}) names.erase(name);
  return names;
}

Names Route::targets(const Snapshot& snapshot, const std::string& lineage) const {
  Names names = openWorkers(snapshot, lineage);
  const Names chosen = to ? selectNodes(snapshot, *to) : sources(snapshot);
  std::erase_if(names, [&](const std::string& name) { return chosen.contains(name) != to.has_value(); });
  return names;
}

Names Route::bystanders(const Snapshot& snapshot, const std::string& lineage) const {
  Names names = openWorkers(snapshot, lineage);
  for (const auto& name : sources(snapshot)) names.erase(name);
  for (const auto& name : targets(snapshot, lineage)) names.erase(name);
  return names;
}

PodHorizon PodHorizon::of(const Snapshot& snapshot, const Names& sources) {
  PodHorizon horizon;
  for (const auto& [key, pod] : snapshot.pods) {
    if (sources.contains(pod.node) || pod.createdAt < horizon.newest) continue;
    if (pod.createdAt > horizon.newest) horizon = {pod.createdAt};
    horizon.bornThen.insert(pod.uid);
  }
  return horizon;
}

bool PodHorizon::precedes(const Pod& pod) const {
  return pod.createdAt >= newest && !bornThen.contains(pod.uid);
}

MoveNotes MoveNotes::of(const Record& record) {
  MoveNotes notes;
  for (const auto& text : split(valueOf(record.location, "from"), ';')) {
    if (auto selector = Selector::parse(text)) notes.route.from.push_back(std::move(*selector));
  }
  if (auto selector = Selector::parse(valueOf(record.location, "to"))) notes.route.to = std::move(*selector);
  if (const auto newest = parseTime(valueOf(record.location, "newestPodAt"))) {
    const auto uids = split(valueOf(record.location, "newestPods"), ',');
    notes.horizon = PodHorizon{*newest, {uids.begin(), uids.end()}};
  }
  return notes;
}

Labels MoveNotes::toLocation() const {
  std::vector<std::string> texts;
  texts.reserve(route.from.size());
  for (const auto& selector : route.from) texts.push_back(selector.text());
  Labels location{{"from", join(texts, ";")}};
  if (route.to) location["to"] = route.to->text();
  if (horizon) {
    location["newestPodAt"] = formatTime(horizon->newest);
    location["newestPods"] = join({horizon->bornThen.begin(), horizon->bornThen.end()}, ",");
  }
  return location;
}

}  // namespace snp
