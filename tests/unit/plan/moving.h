#pragma once

#include <algorithm>
#include <utility>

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
      mover.setDrain(drain);
      Step step = mover.next(std::exchange(changes, {.everything = true}), Instant(1h + elapsed),
                             WallTime(1h + elapsed));
      if (count<NodePatch>(step) == 0) return step;
      for (const auto& action : step.actions) {
        if (const auto* patch = std::get_if<NodePatch>(&action)) edit(snapshot.nodes.at(patch->name), *patch);
      }
    }
  }

  // Tells the mover of these changes alone.
  Step nextAfter(Changes only, Duration later = 100ms) {
    changes = std::move(only);
    return next(later);
  }

  void apply(const Action& action, const ActionOutcome& outcome = {}) {
    mover.apply(action, outcome, Instant(1h + elapsed));
  }

  // As after the workload's first move, which the server has allowed.
  void markRehearsed(const std::string& name) {
    next();
    apply(Detach{.workload = "uid-" + name});
  }

  template <class Kind>
  static std::ptrdiff_t count(const Step& step) {
    return std::ranges::count_if(step.actions,
                                 [](const Action& action) { return std::holds_alternative<Kind>(action); });
  }

  Snapshot snapshot;
  RolloutSettings settings;
  Drain drain{.lineage = "run", .leaving = {"old"}, .arrivals = {"new"}};
  Mover mover{snapshot, settings, "run"};
  Changes changes{.everything = true};
  Duration elapsed = 0s;
};

}  // namespace snp
