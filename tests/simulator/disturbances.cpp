#include "simulator/disturbances.h"

#include <algorithm>

#include "simulator/control_plane.h"

namespace snp::sim {
namespace {

std::array<Pace*, 3> controllersOf(World& world) {
  return {&world.endpointController, &world.budgetController, &world.workloadControllers};
}

}  // namespace

Disturbances::Disturbances(World& world, const Mishaps& mishaps)
    : world_(world), lags_(mishaps.controllerLag > 0s), mayCrashPod_(mishaps.crashesMidMove) {
  for (Pace* pace : controllersOf(world)) {
    if (lags_) pace->period = tick * (1 + world.dice.upTo(mishaps.controllerLag) / tick);
  }
  at(mishaps.controllerPause, [&world, length = mishaps.controllerPause.length] {
    const bool wholeManager = world.dice.chance(50);
    for (Pace* pace : controllersOf(world)) {
      if (wholeManager || world.dice.chance(50)) pace->pausedUntil = world.now + length;
    }
    world.trace("FAULT controllers pause until {}, {} and {}", world.endpointController.pausedUntil / 1s,
                world.budgetController.pausedUntil / 1s, world.workloadControllers.pausedUntil / 1s);
  });
  at(mishaps.serverRestart, [&world, length = mishaps.serverRestart.length] {
    if (world.now >= world.proxiesWatchAgainAt) restartServer(world, length);
  });
}

Disturbances::~Disturbances() {
  for (Pace* pace : controllersOf(world_)) {
    if (lags_) pace->period = tick;
  }
}

void Disturbances::at(const Span& span, std::function<void()> task) {
  if (span.length == 0s) return;
  world_.after(span.after, [alive = std::weak_ptr(alive_), task = std::move(task)] {
    if (!alive.expired()) task();
  });
}

void Disturbances::atWorstMoment() {
  if (!mayCrashPod_ || world_.serverIsDown()) return;
  const auto isMoving = [&](const Pod* pod) {
    return !pod->terminating() &&
           (world_.isWithdrawn(*pod) || pod->annotations.contains("safenodepool/detached"));
  };
  for (const auto& [name, app] : world_.apps) {
    const auto pods = world_.podsOf(app);
    if (std::ranges::none_of(pods, isMoving)) continue;
    // A second crash would make a crash loop, which has its own stories.
    const auto standIn = std::ranges::find_if(pods.rbegin(), pods.rend(), [&](const Pod* pod) {
      return !isMoving(pod) && world_.answers(*pod) && !world_.downUntil.contains(pod->uid);
    });
    if (standIn == pods.rend() || world_.dice.chance(50)) continue;
    mayCrashPod_ = false;
    return crash(world_, **standIn, 1s + world_.dice.upTo(25s));
  }
}

}  // namespace snp::sim
