#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/pool.h"
#include "model/settings.h"
#include "model/snapshot.h"

// Which pools and machines meet the spec, and which go next.
namespace snp {

// A pool with its machines, leaving out those that the cloud is already removing.
struct PoolWithMachines {
  Pool pool;
  std::vector<Machine> machines;

  // The nodes of its machines.
  Names nodes(const Snapshot& snapshot) const;
  // Also those that only carry its labels, whose machines we have not heard of yet.
  Names allNodes(const Snapshot& snapshot) const;
};

// Null if it has not joined.
const Node* nodeOf(const Snapshot& snapshot, const Machine& machine);
Names nodesOf(const Snapshot& snapshot, const std::vector<Machine>& machines);

// Judges pools and machines by one spec.
class SpecComparer {
 public:
  // `previous` is what was last applied, where that is known.
  SpecComparer(const PoolSpec& spec, const std::optional<PoolSpec>& previous)
      : spec_(spec), previous_(previous) {}

  // Where the pool's template, or its triggers, miss the spec.
  Differences templateGaps(const Pool& pool) const;
  // Why the machine has to be replaced, if it has.
  std::optional<Difference> flawOf(const PoolWithMachines& own, const Machine& machine,
                                   const Snapshot& snapshot) const;
  std::vector<Machine> outdated(const PoolWithMachines& own, const Snapshot& snapshot) const;
  // Why any of the pool's machines has to be replaced. Empty if none has.
  Differences reasonsToReplace(const PoolWithMachines& own, const Snapshot& snapshot) const;
  // Everything that differs, also what can be mended in place.
  Differences drift(const PoolWithMachines& own, const Snapshot& snapshot) const;

  // What to note on the pool's present nodes before its template changes.
  std::string originOf(const PoolWithMachines& own) const;
  // The pool as the spec wants it, with all that the cloud stamped on.
  Pool conformed(const Pool& pool) const;

 private:
  // The gaps that no look at a single machine would show.
  Differences hiddenGaps(const PoolWithMachines& own) const;

  const PoolSpec& spec_;
  const std::optional<PoolSpec>& previous_;
};

// What a node made from this spec is noted with.
std::string originOf(const PoolSpec& spec);
// The name, or the name with our suffix.
bool isNamedAfter(const std::string& poolName, const std::string& name);
// The name, with a suffix if one of `pools` has it.
std::string freeName(const std::string& name, const std::vector<Pool>& pools, const std::string& seed);

// The `count` machines to remove next: those already being drained, then the cheapest to empty, and last
// those whose pods an operator guards or that have to be waited for. A canary must have pods to prove
// anything.
std::vector<Machine> chooseBatch(std::vector<Machine> candidates, int count, const Snapshot& snapshot,
                                 const RolloutSettings& settings, WallTime now, bool canary = false);
// The machines beyond `size`: the cheapest to empty, or in an unfinished rolling change those that it added.
std::vector<Machine> chooseSurplus(const PoolWithMachines& own, int size, const Snapshot& snapshot,
                                   const RolloutSettings& settings, WallTime now);

}  // namespace snp
