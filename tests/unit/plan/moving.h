#pragma once

#include <algorithm>

#include "builders.h"
#include "patching.h"
#include "plan/moving/mover.h"

namespace snp {

// A drain from the node "old" to the node "new". The nodes get their marks; all other actions are up to the
// test.
struct Moving {
  Moving() {
    build::node(snapshot, "old");
    build::node(snapshot, "new");
    settings.settle = 0s;
  }

  Step next(Duration later = 100ms) {
    elapsed += later;
    for (;;) {
      Step step = mover.next(snapshot, drain, Instant(1h + elapsed), WallTime(1h + elapsed));
      if (count<NodePatch>(step) == 0) return step;
      for (const auto& action : step.actions) {
        if (const auto* patch = std::get_if<NodePatch>(&action)) edit(snapshot.nodes.at(patch->name), *patch);
      }
    }
  }

  void apply(const Action& action, const Outcome& outcome = {}) {
    mover.apply(action, outcome, Instant(1h + elapsed));
  }

  template <class Kind>
  static std::ptrdiff_t count(const Step& step) {
    return std::ranges::count_if(step.actions,
                                 [](const Action& action) { return std::holds_alternative<Kind>(action); });
  }

  Snapshot snapshot;
  RolloutSettings settings;
  Drain drain{.lineage = "run", .leaving = {"old"}, .arrivals = {"new"}};
  Mover mover{settings, "run"};
  Duration elapsed = 0s;
};

}  // namespace snp
