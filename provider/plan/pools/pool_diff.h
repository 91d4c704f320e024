#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/pool.h"
#include "model/snapshot.h"
#include "plan/pools/inventory.h"

namespace snp {

// Judges pools and machines by one spec.
class SpecComparer {
 public:
  // `previous` is what was last applied, where that is known.
  SpecComparer(const PoolSpec& spec, const std::optional<PoolSpec>& previous)
      : spec_(spec), previous_(previous), specHash_(spec.machines.hash()) {}

  // Where the pool's template, or its triggers, miss the spec.
  Differences templateGaps(const Pool& pool) const;
  // Why the machine has to be replaced, if it has.
  std::optional<Difference> flawOf(const PoolWithMachines& own, const Machine& machine,
                                   const NodeFinder& finder) const;
  std::vector<Machine> outdated(const PoolWithMachines& own, const Snapshot& snapshot) const;
  // The ids of those that a rolling change neither waits for nor blames: the outdated ones, and where only
  // some nodes are replaced, the others that are down.
  Names notOnTrial(const PoolWithMachines& own, const Snapshot& snapshot) const;
  // Why any of the pool's machines has to be replaced. Empty if none has.
  Differences reasonsToReplace(const PoolWithMachines& own, const Snapshot& snapshot) const;
  // Everything that differs, also what can be fixed in place. A node that has expired is no drift.
  Differences drift(const PoolWithMachines& own, const Snapshot& snapshot) const;

  // What to note on the pool's present nodes before its template changes.
  std::string originOf(const PoolWithMachines& own) const;
  // The pool as the spec wants it, with all that the cloud stamped on.
  Pool conformed(const Pool& pool) const;
  // The spec for a pool that replaces this one: with the labels and open and live fields that it has, and
  // that no program has named.
  PoolSpec withCarriedOver(const Pool& old) const;

 private:
  MachineTemplate formerlyDeclared(const Pool& pool) const;
  Differences liveGaps(const Pool& pool) const;
  // The gaps that no look at a single machine would show.
  Differences hiddenGaps(const PoolWithMachines& own) const;

  const PoolSpec& spec_;
  const std::optional<PoolSpec>& previous_;
  std::string specHash_;
};

// What a node made from this spec is noted with.
std::string originOf(const PoolSpec& spec);
}  // namespace snp
