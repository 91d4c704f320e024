#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.h"
#include "plan/other_rollouts.h"
#include "rollout/record/record.h"

// Which nodes a move without a cloud empties, and which take the pods.
namespace snp {

// A label that a rollout has hidden still counts.
Names selectNodes(const Snapshot& snapshot, const Selector& selector);
// For a selector that matches nothing: sentences that name the labels which look like a pool's.
std::string suggestSelectors(const Snapshot& snapshot);

struct Route {
  std::vector<Selector> from;
  std::optional<Selector> to;  // none: every other worker

  // Those of `to` excepted.
  Names sources(const Snapshot& snapshot) const;
  // Those that are open, or that only this lineage has closed.
  Names targets(const Snapshot& snapshot, const std::string& lineage) const;
  // The workers that are neither.
  Names bystanders(const Snapshot& snapshot, const std::string& lineage) const;
};

// Tells the pods that existed when a move began from later ones, by the API server's clock alone.
struct PodHorizon {
  WallTime newest;
  Names bornThen;  // creation times are whole seconds, so these uids settle a tie

  static PodHorizon of(const Snapshot& snapshot, const Names& sources);
  bool precedes(const Pod& pod) const;
};

// What a move keeps in its record's `location`, so that another process can take it back.
struct MoveNotes {
  Route route;
  std::optional<PodHorizon> horizon;

  // A selector that was masked as a secret is left out.
  static MoveNotes of(const Record& record);
  Labels toLocation() const;
};

}  // namespace snp
