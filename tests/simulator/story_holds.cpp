// Stories of a change that takes many runs, while the world moves between them.
#include <algorithm>

#include "simulator/story.h"

namespace snp::sim {

// What the story knows of a rollout that waits.
struct Story::Wait {
  PoolSpec wanted;
  std::string oldPool;
  std::string testedPool;  // empty if there is none, or the program has since asked for other machines
  Names oldMachines;       // those that no person has removed
  bool isPaused = false;
};

namespace {

bool isEmpty(const World& world, const std::string& node) {
  return std::ranges::none_of(world.api.pods, [&](const auto& entry) {
    const App* app = world.appOf(entry.second);
    return entry.second.node == node && app != nullptr && app->kind != AppKind::daemonSet;
  });
}

Pool* poolWithId(World& world, const std::string& id) {
  const auto found = std::ranges::find(world.pools, id, &Pool::id);
  return found == world.pools.end() ? nullptr : &*found;
}

PoolSpec withoutExpiry(PoolSpec spec) {
  spec.expiry = {};
  return spec;
}

}  // namespace

std::vector<std::string> Story::playOverManyRuns() && {
  chooseSetting();
  twoLineages_ = cordons_ = false;
  if (dice_.chance(40)) old_.maxSize = old_.size + 3;
  if (dice_.chance(30)) old_.expiry.maxAge = 24h;
  if (!create()) return sim_.witness.complaints();
  populate();
  chooseSteering();
  Wait wait{old_, world_.pools.front().id, "", firstMachines_};
  if (dice_.chance(30)) {
    // The old version can be put back though the new nodes meet it too.
    wait.wanted.version = world_.controlPlane = {1, 34, 0};
  } else {
    wait.wanted.machines.fields[typeField] = "large";
  }
  if (dice_.chance(20)) {
    finishInShortRuns(wait.wanted);
  } else if (reachHold(wait)) {
    for (int count = dice_.between(1, 3); count > 0 && sim_.witness.complaints().empty(); --count) {
      letWorldMove(wait);
      expectWordStands(wait);
    }
    if (sim_.witness.complaints().empty()) endHold(wait);
  }
  return sim_.witness.complaints();
}

// As an autoscaler does for a load that needs so many.
void Story::keepPoolAt(int machines) {
  if (world_.pools.size() == 1 && world_.pools.front().size < machines) {
    world_.trace("AUTOSCALER adds a machine");
    addMachine(world_, world_.pools.front());
  }
  world_.after(10s, [=, this] { keepPoolAt(machines); });
}

void Story::finishInShortRuns(const PoolSpec& wanted) {
  constexpr int mostRuns = 100;
  sim_.settings.hold = Hold::never;
  sim_.settings.soak = 30s;
  sim_.settings.runFor = 20s;
  if (wanted.maxSize) world_.after(dice_.upTo(40s), [this] { keepPoolAt(old_.size + 1); });
  for (int runs = 0; runs < mostRuns; ++runs) {
    const bool isTroubled = dice_.chance(15);
    const auto result = isTroubled ? sim_.up(wanted, mishaps()) : upCalmly(wanted);
    if (!isTroubled && !expect(result, "a short run")) return;
    world_.advance(dice_.upTo(40s));
    if (!result || sim_.held) continue;
    world_.advance(20s);
    return sim_.expectConverged(wanted);
  }
  sim_.witness.object("short runs never end the rollout");
}

bool Story::reachHold(Wait& wait) {
  if (sim_.settings.hold == Hold::never) {
    wait.isPaused = true;
    sim_.onNews("Moving pods", [this] { sim_.request(Request::pause); });
    sim_.settings.soak = 30s;
  }
  if (dice_.chance(30)) std::ignore = sim_.up(wait.wanted, mishaps());
  if (!expect(upCalmly(wait.wanted), "the run to the hold")) return false;
  if (!sim_.held) {
    // Nodes with no pod to move can be gone before the run has looked for a request.
    if (!wait.isPaused) sim_.witness.object("the run passed its hold");
    return false;
  }
  // A rolling pool may have removed a batch before the pause.
  if (wait.isPaused && !firstMachinesRemain()) return false;
  wait.testedPool = world_.pools.back().id;
  return true;
}

void Story::letWorldMove(Wait& wait) {
  switch (dice_.between(0, 7)) {
    case 0:
      return sim_.letDaysPass(dice_.between(2, 30));
    case 1:
      world_.trace("USER deletes the record");
      world_.documents.clear();
      // With `rollout.hold`, nothing else tells that it was paused too.
      wait.isPaused &= sim_.settings.hold == Hold::never;
      return;
    case 2:
      sim_.request(Request::pause);
      wait.isPaused = true;
      return;
    case 3:
      std::ignore = sim_.up(wait.wanted, {.wrongKubeconfig = true});
      std::ignore = sim_.abort({.wrongKubeconfig = true});
      if (world_.pools.front().marks.stage != Stage::finished)
        std::ignore =
            sim_.abort({.account = dice_.oneOf({Mishaps::Account::other, Mishaps::Account::otherUnnamed})});
      return;
    case 4:
      return editProgram(wait);
    default:
      return touchPools(wait);
  }
}

void Story::touchPools(Wait& wait) {
  Pool& chosen =
      world_.pools.at(static_cast<size_t>(dice_.between(0, static_cast<int>(world_.pools.size()) - 1)));
  const int what = dice_.between(0, 5);
  if (what == 0) {
    world_.trace("USER wipes the labels of pool {}", chosen.id);
    chosen.marks = {};
    chosen.logicalName.clear();
  } else if (what == 1 && chosen.size < wait.wanted.maxSize.value_or(0)) {
    world_.trace("AUTOSCALER grows pool {}", chosen.id);
    addMachine(world_, chosen);
    world_.advance(10s);
  } else if ((what == 2 || what == 4) && world_.pools.size() > 1 && wait.oldMachines.size() > 1) {
    const auto empty =
        std::ranges::find_if(wait.oldMachines, [&](const std::string& id) { return isEmpty(world_, id); });
    if (empty == wait.oldMachines.end()) return;
    if (what == 4) {
      world_.trace("MACHINE {} dies", *empty);
      world_.vms.at(*empty).diedAt = world_.now;
      world_.advance(nodeGracePeriod + dice_.upTo(1min));
    }
    sim_.removeMachine(*empty);
    wait.oldMachines.erase(empty);
    world_.advance(10s);
  } else if (what == 5 && world_.pools.size() == 2 && world_.pools.back().size >= old_.size) {
    const std::string id = world_.vmsOf(world_.pools.back().id).back()->id;
    world_.trace("MACHINE {} dies", id);
    world_.vms.at(id).diedAt = world_.now;
    world_.advance(nodeGracePeriod + dice_.upTo(1min));
    sim_.removeMachine(id);
    world_.advance(2min);
  } else if (what == 3 && world_.pools.size() == 2 && std::ssize(wait.oldMachines) == old_.size) {
    sim_.deletePool(world_.pools.back().id);
    wait.testedPool.clear();
  }
}

void Story::editProgram(Wait& wait) {
  const int what = dice_.between(0, 3);
  if (what == 0) {
    ++wait.wanted.size;
  } else if (what == 1) {
    sim_.settings.settle = 3s - sim_.settings.settle;
  } else if (what == 2 && world_.pools.size() == 2 && sim_.cloud.flexible && !wait.testedPool.empty()) {
    wait.wanted.expiry.names = {world_.vmsOf(wait.testedPool).front()->id};
  } else {
    wait.wanted.machines.fields[typeField] = fmt::format("medium-{}", ++world_.lastId);
    if (world_.pools.size() > 1) wait.testedPool.clear();
  }
  world_.trace("USER edits the program");
}

void Story::expectWordStands(Wait& wait) {
  const Names before = wait.oldMachines;
  if (dice_.chance(30)) std::ignore = sim_.up(wait.wanted, mishaps());
  if (!expect(upCalmly(wait.wanted), "an apply during the hold")) return;
  if (!sim_.held) sim_.witness.object("the hold ended with no promotion");
  if (!std::ranges::all_of(before, [&](const std::string& id) { return world_.vms.at(id).running(); }))
    sim_.witness.object("an old machine went before the promotion");
  if (world_.pools.size() == 1 && world_.pools.front().marks.stage == Stage::changing &&
      std::ranges::any_of(before,
                          [&](const std::string& id) { return world_.api.nodes.at(id).unschedulable; }))
    sim_.witness.object("the only pool stays cordoned");
  sim_.witness.expectNoneDetached();
}

void Story::endHold(Wait& wait) {
  if (dice_.chance(45)) return goBackFromHold(wait);
  const bool oldPoolIsEmpty =
      std::ranges::all_of(world_.vmsOf(wait.oldPool), [&](const Vm* vm) { return isEmpty(world_, vm->id); });
  if (world_.pools.size() == 2 && oldPoolIsEmpty && dice_.chance(15)) sim_.deletePool(wait.oldPool);
  goOnFromHold(wait);
}

void Story::goOnFromHold(Wait& wait) {
  // One promotion for the pause, and one for the hold.
  for (int promotions = wait.isPaused ? 2 : 1; promotions > 0 && sim_.held; --promotions) {
    sim_.request(Request::promote);
    if (dice_.chance(30) && sim_.up(wait.wanted, mishaps()) && !sim_.held) break;
    // A run that is killed at its very end has finished. Nodes that aged meanwhile are another change's.
    const auto change = sim_.record().change;
    const bool isDone = change && change->state == ChangeState::done;
    if (!expect(upCalmly(isDone ? withoutExpiry(wait.wanted) : wait.wanted), "the promoted run")) return;
  }
  if (sim_.held) return sim_.witness.object("a promoted rollout stays held");
  if (!wait.testedPool.empty() && poolWithId(world_, wait.testedPool) == nullptr)
    sim_.witness.object("the pool that was tested is gone");
  finishWith(withoutExpiry(wait.wanted));
}

void Story::goBackFromHold(Wait& wait) {
  if (dice_.chance(40)) {
    if (!expect(sim_.abort(calm()), "the abort")) return;
    const size_t machines = world_.vms.size();
    if (sim_.up(wait.wanted, calm()) || world_.vms.size() > machines)
      sim_.witness.object("an aborted change has started again");
  } else {
    if (dice_.chance(30)) std::ignore = sim_.up(old_, mishaps());
    if (sim_.held && !expect(upCalmly(old_), "the way back")) return;
  }
  if (poolWithId(world_, wait.oldPool) == nullptr) sim_.witness.object("going back has deleted the old pool");
  sim_.settings.hold = Hold::never;
  // A pool that has grown meanwhile has to be replaced where it cannot shrink, and a pause holds that too.
  if (!sim_.cloud.flexible && sim_.held) sim_.request(Request::promote);
  finishWith(withoutExpiry(old_));
}

}  // namespace snp::sim
