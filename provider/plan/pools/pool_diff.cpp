#include "plan/pools/pool_diff.h"

#include <algorithm>

#include "plan/node_marks.h"
#include "plan/pools/names.h"
#include "plan/pools/node_readiness.h"

namespace snp {
namespace {

using Part = Difference::Part;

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

std::optional<Difference> expiryOf(const Pool& pool, const Node* node, const NodeExpiry& expiry) {
  if (node == nullptr || node->createdAt > expiry.asOf) return std::nullopt;
  if (expiry.names.contains(node->name)) return Difference{Part::named, node->name};
  // A new pool is kept for having been tested, however long that took.
  if (pool.marks.stage == Stage::incoming) return std::nullopt;
  const bool isTooOld = expiry.maxAge && expiry.asOf - node->createdAt > *expiry.maxAge;
  return isTooOld ? std::optional(Difference{Part::aged, node->name}) : std::nullopt;
}

Labels withImplied(Labels found, const Labels& implied, const Labels& declared) {
  for (const auto& [key, value] : implied) {
    if (declared.contains(key) && (!found.contains(key) || valueOf(declared, key) == value))
      found[key] = value;
  }
  return found;
}

MachineTemplate templateAsSeenBy(const MachineTemplate& declared, const Pool& pool) {
  MachineTemplate found = pool.machines;
  found.labels = withImplied(std::move(found.labels), pool.implied.labels, declared.labels);
  found.openFields = withImplied(std::move(found.openFields), pool.implied.openFields, declared.openFields);
  std::ranges::copy_if(pool.implied.taints, std::back_inserter(found.taints),
                       [&](const Taint& taint) { return std::ranges::count(declared.taints, taint) > 0; });
  std::ranges::sort(found.taints);
  return found;
}

}  // namespace

std::string originOf(const PoolSpec& spec) {
  return spec.machines.hash() + spec.triggersHash;
}

MachineTemplate SpecComparer::formerlyDeclared(const Pool& pool) const {
  const std::string& hash = pool.marks.templateHash;
  if (hash == specHash_) return spec_.machines;
  if (previous_ && (hash.empty() || hash == previous_->machines.hash())) return previous_->machines;
  return hash.empty() ? spec_.machines : declaredPart(pool, spec_.machines);
}

Differences SpecComparer::templateGaps(const Pool& pool) const {
  Differences gaps = compare(spec_.machines, templateAsSeenBy(spec_.machines, pool), formerlyDeclared(pool));
  const std::string triggers =
      !pool.marks.lineage.empty() ? pool.marks.triggersHash : previous_.value_or(spec_).triggersHash;
  if (triggers != spec_.triggersHash) gaps.push_back({Part::triggers});
  return gaps;
}

Differences SpecComparer::liveGaps(const Pool& pool) const {
  return compareLive(spec_.liveFields,
                     withImplied(pool.liveFields, pool.implied.openFields, spec_.liveFields),
                     previous_.value_or(spec_).liveFields);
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
                                               const NodeFinder& finder) const {
  const Node* node = finder.nodeOf(machine);
  if (node != nullptr && node->kubeletVersion && spec_.version &&
      node->kubeletVersion->olderThan(*spec_.version)) {
    return Difference{Part::version, "", spec_.version->text(), node->kubeletVersion->text()};
  }
  for (const auto& [key, value] : machine.fields) {
    const std::string& declared = valueOf(spec_.machines.fields, key);
    if (value != declared) return Difference{Part::field, key, unlessEmpty(declared), unlessEmpty(value)};
  }
  const std::string origin = node != nullptr ? madeFrom(*node) : "";
  if (origin == specHash_ + spec_.triggersHash) return expiryOf(own.pool, node, spec_.expiry);
  if (const Differences gaps = hiddenGaps(own); !gaps.empty()) return gaps.front();
  return origin.empty() ? expiryOf(own.pool, node, spec_.expiry) : std::optional(Difference{Part::origin});
}

std::vector<Machine> SpecComparer::outdated(const PoolWithMachines& own, const Snapshot& snapshot) const {
  const NodeFinder finder(snapshot);
  std::vector<Machine> machines;
  std::ranges::copy_if(own.machines, std::back_inserter(machines),
                       [&](const Machine& machine) { return flawOf(own, machine, finder).has_value(); });
  return machines;
}

Names SpecComparer::notOnTrial(const PoolWithMachines& own, const Snapshot& snapshot) const {
  Names ids = idsOf(outdated(own, snapshot));
  if (!spec_.expiry.isSet()) return ids;
  const NodeFinder finder(snapshot);
  for (const Machine& machine : own.machines) {
    const Node* node = finder.nodeOf(machine);
    // We shield the nodes that we add.
    if (node != nullptr && isDown(*node, spec_.expiry.asOf) && !NodeMarks::of(*node).shielded)
      ids.insert(machine.id);
  }
  return ids;
}

Differences SpecComparer::reasonsToReplace(const PoolWithMachines& own, const Snapshot& snapshot) const {
  Differences reasons = own.pool.isRolling() ? Differences{} : hiddenGaps(own);
  const NodeFinder finder(snapshot);
  for (const auto& machine : own.machines) {
    if (auto flaw = flawOf(own, machine, finder)) addOnce(reasons, std::move(*flaw));
  }
  if (reasons.empty()) return reasons;
  for (auto& gap : templateGaps(own.pool)) addOnce(reasons, std::move(gap));
  return reasons;
}

Differences SpecComparer::drift(const PoolWithMachines& own, const Snapshot& snapshot) const {
  const Pool& pool = own.pool;
  Differences differences = templateGaps(pool);
  for (auto& reason : reasonsToReplace(own, snapshot)) {
    if (!reason.isExpiry()) addOnce(differences, std::move(reason));
  }
  std::ranges::move(liveGaps(pool), std::back_inserter(differences));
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
  for (const auto& gap : templateGaps(pool)) {
    if (gap.part == Part::taints) wanted.machines.taints = spec_.machines.taints;
    if (gap.part == Part::label) applyTo(wanted.machines.labels, gap);
    if (gap.part == Part::openField) applyTo(wanted.machines.openFields, gap);
  }
  for (const auto& gap : liveGaps(pool)) applyTo(wanted.liveFields, gap);
  wanted.marks.templateHash = specHash_;
  wanted.marks.triggersHash = spec_.triggersHash;
  return wanted;
}

PoolSpec SpecComparer::withCarriedOver(const Pool& old) const {
  Pool wanted = conformed(old);
  PoolSpec spec = spec_;
  // One that the program gives as empty is dropped.
  std::erase_if(wanted.machines.openFields, [&](const auto& field) { return spec_.names(field.first); });
  spec.machines.labels.merge(wanted.machines.labels);
  spec.machines.openFields.merge(wanted.machines.openFields);
  spec.liveFields.merge(wanted.liveFields);
  return spec;
}

}  // namespace snp
