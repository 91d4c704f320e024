#pragma once

#include <string>

#include "base/context.h"
#include "plan/preflight/preflight.h"
#include "rollout/node_route.h"

// Moving pods between selected nodes, with no cloud: no machine is made or deleted.
namespace snp {

class Run;

struct MoveRequest {
  std::string lineage;
  std::string name;  // for the record
  std::string owner;
  Route route;
  RolloutSettings settings;
  bool exclusive = false;     // the bystanders are closed while pods move
  bool freshTargets = false;  // they are being made, so more may join
  bool needsTargets = false;  // wait for one even if there is nothing to empty
  std::string resumeHint;     // whole sentences, for a run that stops
  SecretInputs secrets;
  std::string stack;
  Occasion occasion = Occasion::apply;
};

// Writes nothing. Targets that have yet to join are taken to be like the sources.
Result<Preflight> previewMove(const Context& context, Cluster& cluster, const MoveRequest& request);

// Preflight, move and soak. The emptied nodes stay cordoned and marked. Returns a sentence on what it did.
Result<std::string> moveNodes(const Context& context, Cluster& cluster, const MoveRequest& request);

// Reopens the sources, moves the pods that the move displaced back to them, and takes all marks off.
// The cluster must have loaded everything, and follow it.
Result<> moveBack(Run& run, const MoveNotes& notes);
// Reattaches pods and takes all marks off. No pod moves.
Result<> dropMarks(Run& run);

}  // namespace snp
