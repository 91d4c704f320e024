#include "plan/pools/pool_diff.h"

#include <algorithm>

#include "base/crypto.h"
#include "plan/moving/method.h"
#include "plan/node_marks.h"

namespace snp {
namespace {

using Part = Difference::Part;

constexpr size_t suffixLength = 5;

std::optional<std::string> unlessEmpty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

void applyTo(Labels& entries, const Difference& difference) {
  if (difference.declared) {
    entries[difference.key] = *difference.declared;
  } else {
    entries.erase(difference.key);
  }
}

void addOnce(Differences& differences, Difference added) {
  if (std::ranges::none_of(differences,
                           [&](const Difference& d) { return d.part == added.part && d.key == added.key; })) {
    differences.push_back(std::move(added));
  }
}

// Which of a pool's labels and open fields an unknown spec declared, and which the cloud stamped on, shows
// only in that spec's hash. Where that does not tell, all count as declared.
MachineTemplate declaredPart(const Pool& pool, const MachineTemplate& spec) {
  constexpr size_t mostDoubts = 8;
  std::vector<std::pair<Labels MachineTemplate::*, std::string>> doubts;
  for (const auto part : {&MachineTemplate::labels, &MachineTemplate::openFields}) {
    for (const auto& [key, value] : pool.machines.*part) {
      if (!(spec.*part).contains(key)) doubts.emplace_back(part, key);
    }
  }
  if (doubts.empty() || doubts.size() > mostDoubts) return pool.machines;
  for (size_t declared = 0; declared < size_t{1} << doubts.size(); ++declared) {
    MachineTemplate guess = pool.machines;
    for (size_t index = 0; index < doubts.size(); ++index) {
      if ((declared >> index & 1U) == 0) (guess.*doubts[index].first).erase(doubts[index].second);
    }
    if (guess.hash() == pool.marks.templateHash) return guess;
  }
  return pool.machines;
}

MachineTemplate formerlyDeclared(const Pool& pool, const PoolSpec& spec,
                                 const std::optional<PoolSpec>& previous) {
  const std::string& hash = pool.marks.templateHash;
  if (hash == spec.machines.hash()) return spec.machines;
  if (previous && (hash.empty() || hash == previous->machines.hash())) return previous->machines;
  return hash.empty() ? spec.machines : declaredPart(pool, spec.machines);
}

struct Cost {
  int blockers = 0;
  int held = 0;
  int evictions = 0;
  int pods = 0;

  auto operator<=>(const Cost&) const = default;
};

Table<Cost> costsToEmpty(const Snapshot& snapshot, const Names& nodes, const MethodChooser& chooser) {
  Table<Cost> costs;
  for (const auto& [uid, workload] : groupWorkloads(snapshot)) {
    for (const Pod* pod : workload.pods) {
      if (workload.staysOnNode || pod->terminating() || !nodes.contains(pod->node)) continue;
      const Method method = chooser.choose(workload, *pod);
      const bool refused =
          method.guarded && !method.budgets.empty() && method.budgets.front()->disruptionsAllowed == 0;
      Cost& cost = costs[pod->node];
      cost.blockers += method.blocker ? 1 : 0;
      // Between two moves a replica's budget can read zero too, but only a primary's wants all of its pods.
      cost.held += refused                     ? (method.budgets.front()->currentHealthy <= 1 ? 4 : 2)
                   : method.move == Move::wait ? 1
                                               : 0;
      cost.evictions += method.move == Move::surge ? 0 : 1;
      ++cost.pods;
    }
  }
  return costs;
}

}  // namespace

const Node* nodeOf(const Snapshot& snapshot, const Machine& machine) {
  if (const Node* node = lookUp(snapshot.nodes, machine.nodeName)) return node;
  const auto found =
      std::ranges::find_if(snapshot.nodes, [&](const auto& entry) { return machine.runs(entry.second); });
  return found == snapshot.nodes.end() ? nullptr : &found->second;
}

Names nodesOf(const Snapshot& snapshot, const std::vector<Machine>& machines) {
  Names names;
  for (const auto& machine : machines) {
    if (const Node* node = nodeOf(snapshot, machine)) names.insert(node->name);
  }
  return names;
}

Names PoolWithMachines::nodes(const Snapshot& snapshot) const {
  return nodesOf(snapshot, machines);
}

Names PoolWithMachines::allNodes(const Snapshot& snapshot) const {
  Names names = nodes(snapshot);
  if (pool.nodeLabels.empty()) return names;
  for (const auto& [name, node] : snapshot.nodes) {
    if (std::ranges::includes(node.labels, pool.nodeLabels)) names.insert(name);
  }
  return names;
}

std::string originOf(const PoolSpec& spec) {
  return spec.machines.hash() + spec.triggersHash;
}

Differences SpecComparer::templateGaps(const Pool& pool) const {
  Differences gaps = compare(spec_.machines, pool.machines, formerlyDeclared(pool, spec_, previous_));
  const std::string triggers =
      !pool.marks.lineage.empty() ? pool.marks.triggersHash : previous_.value_or(spec_).triggersHash;
  if (triggers != spec_.triggersHash) gaps.push_back({Part::triggers});
  return gaps;
}

Differences SpecComparer::hiddenGaps(const PoolWithMachines& own) const {
  Differences gaps = templateGaps(own.pool);
  std::erase_if(gaps, [&](const Difference& gap) {
    return gap.part == Part::field && !own.machines.empty() && own.machines.front().fields.contains(gap.key);
  });
  return gaps;
}

std::string SpecComparer::originOf(const PoolWithMachines& own) const {
  if (hiddenGaps(own).empty()) return snp::originOf(spec_);
  const bool asLastApplied = previous_ && SpecComparer(*previous_, std::nullopt).hiddenGaps(own).empty();
  return asLastApplied ? snp::originOf(*previous_) : "unknown";
}

std::optional<Difference> SpecComparer::flawOf(const PoolWithMachines& own, const Machine& machine,
                                               const Snapshot& snapshot) const {
  const Node* node = nodeOf(snapshot, machine);
  if (node != nullptr && node->kubeletVersion && spec_.version &&
      node->kubeletVersion->olderThan(*spec_.version)) {
    return Difference{Part::version, "", spec_.version->text(), node->kubeletVersion->text()};
  }
  for (const auto& [key, value] : machine.fields) {
    const std::string& declared = valueOf(spec_.machines.fields, key);
    if (value != declared) return Difference{Part::field, key, unlessEmpty(declared), unlessEmpty(value)};
  }
  const std::string origin = node != nullptr ? NodeMarks::of(*node).madeFrom : "";
  if (origin == snp::originOf(spec_)) return std::nullopt;
  if (const Differences gaps = hiddenGaps(own); !gaps.empty()) return gaps.front();
  return origin.empty() ? std::nullopt : std::optional(Difference{Part::origin});
}

std::vector<Machine> SpecComparer::outdated(const PoolWithMachines& own, const Snapshot& snapshot) const {
  std::vector<Machine> machines;
  std::ranges::copy_if(own.machines, std::back_inserter(machines),
                       [&](const Machine& machine) { return flawOf(own, machine, snapshot).has_value(); });
  return machines;
}

Differences SpecComparer::reasonsToReplace(const PoolWithMachines& own, const Snapshot& snapshot) const {
  Differences reasons = own.pool.isRolling() ? Differences{} : hiddenGaps(own);
  for (const auto& machine : own.machines) {
    if (auto flaw = flawOf(own, machine, snapshot)) addOnce(reasons, std::move(*flaw));
  }
  if (reasons.empty()) return reasons;
  for (auto& gap : templateGaps(own.pool)) addOnce(reasons, std::move(gap));
  return reasons;
}

Differences SpecComparer::drift(const PoolWithMachines& own, const Snapshot& snapshot) const {
  const Pool& pool = own.pool;
  Differences differences = templateGaps(pool);
  for (auto& reason : reasonsToReplace(own, snapshot)) addOnce(differences, std::move(reason));
  for (auto& live : compareLive(spec_.liveFields, pool.liveFields, previous_.value_or(spec_).liveFields)) {
    differences.push_back(std::move(live));
  }
  if (spec_.sizeFrom(pool.size) != pool.size) {
    differences.push_back({Part::size, "", std::to_string(spec_.size), std::to_string(pool.size)});
  }
  if (!isNamedAfter(pool.name, spec_.name)) differences.push_back({Part::name, "", spec_.name, pool.name});
  return differences;
}

Pool SpecComparer::conformed(const Pool& pool) const {
  Pool wanted = pool;
  wanted.logicalName = spec_.logicalName;
  wanted.machines.fields = spec_.machines.fields;
  wanted.machines.taints = spec_.machines.taints;
  for (const auto& gap : templateGaps(pool)) {
    if (gap.part == Part::label) applyTo(wanted.machines.labels, gap);
    if (gap.part == Part::openField) applyTo(wanted.machines.openFields, gap);
  }
  for (const auto& gap :
       compareLive(spec_.liveFields, pool.liveFields, previous_.value_or(spec_).liveFields)) {
    applyTo(wanted.liveFields, gap);
  }
  wanted.marks.templateHash = spec_.machines.hash();
  wanted.marks.triggersHash = spec_.triggersHash;
  return wanted;
}

bool isNamedAfter(const std::string& poolName, const std::string& name) {
  return poolName == name ||
         (poolName.size() == name.size() + 1 + suffixLength && poolName.starts_with(name + "-") &&
          poolName.find_first_not_of("0123456789abcdef", name.size() + 1) == std::string::npos);
}

std::string freeName(const std::string& name, const std::vector<Pool>& pools, const std::string& seed) {
  std::string candidate = name;
  while (std::ranges::any_of(pools, [&](const Pool& pool) { return pool.name == candidate; })) {
    candidate = fmt::format("{}-{}", name, shortHash(seed + candidate).substr(0, suffixLength));
  }
  return candidate;
}

std::vector<Machine> chooseBatch(std::vector<Machine> candidates, int count, const Snapshot& snapshot,
                                 const RolloutSettings& settings, WallTime now, bool canary) {
  Table<Cost> costs =
      costsToEmpty(snapshot, nodesOf(snapshot, candidates), MethodChooser(snapshot, settings, {}, now));
  Table<std::tuple<int, Cost, Duration>> ranks;
  for (const auto& machine : candidates) {
    const Node* node = nodeOf(snapshot, machine);
    const int urgency = node == nullptr ? 1 : NodeMarks::of(*node).leaving ? 0 : !node->ready ? 2 : 3;
    Cost cost = node != nullptr ? costs[node->name] : Cost{};
    if (canary && cost.pods == 0) cost.held = 1;
    ranks[machine.id] = {urgency, cost, node != nullptr ? now - node->createdAt : 0s};
  }
  std::ranges::stable_sort(candidates, {}, [&](const Machine& machine) { return ranks.at(machine.id); });
  candidates.resize(std::min(candidates.size(), static_cast<size_t>(std::max(count, 0))));
  return candidates;
}

std::vector<Machine> chooseSurplus(const PoolWithMachines& own, int size, const Snapshot& snapshot,
                                   const RolloutSettings& settings, WallTime now) {
  const int count = std::max(0, static_cast<int>(own.machines.size()) - size);
  if (!own.pool.isRolling()) return chooseBatch(own.machines, count, snapshot, settings, now);
  std::vector<Machine> newest = own.machines;
  std::ranges::stable_sort(newest, std::greater<>(), [&](const Machine& machine) {
    const Node* node = nodeOf(snapshot, machine);
    return node != nullptr ? node->createdAt : WallTime::max();
  });
  newest.resize(static_cast<size_t>(count));
  return newest;
}

}  // namespace snp
