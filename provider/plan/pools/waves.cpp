#include "plan/pools/waves.h"

#include <algorithm>
#include <tuple>

#include "model/keys.h"
#include "plan/node_marks.h"
#include "plan/pools/batches.h"

namespace snp {
namespace {

std::string zoneOf(const Node* node) {
  if (node == nullptr) return "";
  const std::string& zone = valueOf(node->labels, keys::zone);
  return zone.empty() ? valueOf(NodeMarks::of(*node).hiddenLabels, keys::zone) : zone;
}

// One that someone else had cordoned shows it by its workloads' baselines.
bool isBeingEmptied(const Node& node) {
  const NodeMarks marks = NodeMarks::of(node);
  return node.unschedulable && !marks.outdated && (marks.cordoned || !marks.baselines.empty());
}

// Zone by zone, starting with that of the first node.
void groupByZone(std::vector<const Node*>& nodes) {
  Table<size_t> turns;
  for (const Node* node : nodes) turns.try_emplace(zoneOf(node), turns.size());
  std::ranges::stable_sort(nodes, {}, [&](const Node* node) {
    return std::tuple(!isBeingEmptied(*node), turns.at(zoneOf(node)));
  });
}

}  // namespace

std::vector<int> stepEnds(const std::vector<Amount>& steps, int total) {
  std::vector<int> ends;
  for (const Amount& step : steps) {
    const int end = step.roundedUp(total);
    if (end < total && end > (ends.empty() ? 0 : ends.back())) ends.push_back(end);
  }
  ends.push_back(total);
  return ends;
}

int leftInStep(const RolloutSettings& settings, int oldAtFirst, int oldNow) {
  const std::vector<int> ends = stepEnds(settings.steps, std::max(oldAtFirst, oldNow));
  const int replaced = ends.back() - oldNow;
  return *std::ranges::upper_bound(ends, replaced) - replaced;
}

int countEmptied(const Names& nodes, const Snapshot& snapshot) {
  return static_cast<int>(std::ranges::count_if(
      nodes, [&](const std::string& name) { return isBeingEmptied(snapshot.nodes.at(name)); }));
}

std::vector<Wave> wavesOf(const Names& leaving, const Snapshot& snapshot, const RolloutSettings& settings,
                          WallTime now, int emptiedBefore) {
  if (settings.steps.empty() || leaving.empty()) return {{leaving}};
  std::vector<const Node*> order;
  for (const auto& name : cheapestFirst(leaving, snapshot, settings, now))
    order.push_back(&snapshot.nodes.at(name));
  std::ranges::stable_partition(order, [](const Node* node) { return isBeingEmptied(*node); });
  groupByZone(order);

  const int uncounted = std::min(emptiedBefore, countEmptied(leaving, snapshot));
  std::vector<int> ends = stepEnds(settings.steps, static_cast<int>(order.size()) - uncounted);
  for (int& end : ends) end += uncounted;
  std::vector<Wave> waves;
  Names nodes;
  for (const Node* node : order) {
    nodes.insert(node->name);
    const Node* next = nodes.size() < order.size() ? order[nodes.size()] : nullptr;
    if (next != nullptr && isBeingEmptied(*next)) continue;
    const auto end = std::ranges::lower_bound(ends, std::ssize(nodes));
    const bool endsStep = *end == std::ssize(nodes);
    if (endsStep || zoneOf(next) != zoneOf(node))
      waves.push_back({nodes, static_cast<int>(end - ends.begin()) + 1, endsStep});
  }
  return waves;
}

std::vector<Machine> inNextZone(std::vector<Machine> outdated, const Snapshot& snapshot) {
  const NodeFinder finder(snapshot);
  Table<int> counts;
  Names begun;
  for (const Machine& machine : outdated) {
    const Node* node = finder.nodeOf(machine);
    ++counts[zoneOf(node)];
    if (node != nullptr && NodeMarks::of(*node).leaving) begun.insert(zoneOf(node));
  }
  // The zone with the fewest stays that until it is finished, so nothing has to be remembered.
  const auto next = std::ranges::min_element(
      counts, {}, [&](const auto& entry) { return std::tuple(!begun.contains(entry.first), entry.second); });
  std::erase_if(outdated,
                [&](const Machine& machine) { return zoneOf(finder.nodeOf(machine)) != next->first; });
  return outdated;
}

std::vector<Machine> inZonesOf(const std::vector<Machine>& added, std::vector<Machine> ranked, int count,
                               const Snapshot& snapshot) {
  const NodeFinder finder(snapshot);
  Table<int> room;
  for (const Machine& machine : added) ++room[zoneOf(finder.nodeOf(machine))];
  Names first;
  for (const Machine& machine : ranked) {
    const Node* node = finder.nodeOf(machine);
    const bool isUrgent = node == nullptr || !node->ready || NodeMarks::of(*node).leaving;
    if (room[zoneOf(node)]-- > 0 || isUrgent) first.insert(machine.id);
  }
  std::ranges::stable_partition(ranked, [&](const Machine& machine) { return first.contains(machine.id); });
  ranked.resize(std::min(ranked.size(), static_cast<size_t>(count)));
  return ranked;
}

}  // namespace snp
