#include <algorithm>
#include <array>

#include "simulator/control_plane.h"
#include "simulator/story.h"

namespace snp::sim {

void Story::meetHazard() {
  constexpr std::array hazards{&Story::suspendWhileRemovalWaits,
                               &Story::growWhileRemovalWaits,
                               &Story::useAnotherClustersKubeconfig,
                               &Story::killNewMachineInSoak,
                               &Story::keepDataOnOldNode,
                               &Story::keepFilesOnNodes,
                               &Story::deleteSecret,
                               &Story::destroyWithoutConsent,
                               &Story::keepScaling,
                               &Story::wipeLabels};
  (this->*hazards.at(dice_.between(0, hazards.size() - 1)))();
}

void Story::whenRemovalBegins(Duration busyFor, const std::function<void(Pool&)>& task) {
  sim_.onNews("about to remove from " + world_.pools.front().id, [=, this] {
    world_.trace("CLOUD is busy for {}", formatDuration(busyFor));
    world_.busyUntil[world_.pools.front().id] = world_.now + busyFor;
    task(world_.pools.front());
  });
}

void Story::suspendWhileRemovalWaits() {
  const PoolSpec wanted = poolOf(old_.size, "large");
  const bool undoes = dice_.chance(70);
  // With no busy time, the laptop closes between the clearance and the request.
  whenRemovalBegins(dice_.oneOf<Duration>({0s, 1s, 5s}), [=, this](Pool&) {
    sim_.running().suspendSoon(dice_.upTo(40s), [=, this] {
      if (undoes) std::ignore = sim_.undo(calm());
    });
  });
  const auto result = sim_.up(wanted, calm());
  if (!undoes) expect(result, "a run that was only suspended");
  finishWith(undoes && dice_.chance(50) ? old_ : wanted);
}

void Story::growWhileRemovalWaits() {
  const PoolSpec wanted = poolOf(old_.size, "large");
  whenRemovalBegins(dice_.upTo(20s), [this](Pool& pool) {
    world_.trace("USER grows pool {}", pool.id);
    addMachine(world_, pool);
    world_.after(5s + dice_.upTo(5s), [this] { deploy(world_, {.name = "late", .replicas = 2}); });
  });
  if (!sim_.up(wanted, dice_.chance(70) ? calm() : mishaps())) world_.onNews.clear();
  world_.advance(10s);
  finishWith(wanted);
}

void Story::useAnotherClustersKubeconfig() {
  const PoolSpec wanted = changed("large");
  if (dice_.chance(30)) std::ignore = sim_.up(wanted, mishaps());
  world_.advance(6s);
  const Mishaps astray{.wrongKubeconfig = true};
  // A pool that has not served yet may have no node anywhere, so it proves nothing.
  const bool hasServed =
      std::ranges::any_of(world_.pools, [](const Pool& pool) { return pool.marks.stage != Stage::incoming; });
  if (hasServed && (dice_.chance(50) ? sim_.destroy(astray) : sim_.up(wanted, astray)))
    sim_.witness.object("a run succeeded with another cluster's kubeconfig");
  sim_.witness.lastNodesGo = false;
  finishWith(wanted);
}

void Story::changeTwoPoolsAtOnce() {
  const auto replaceOurs = [&](const PoolSpec& spec, Mishaps run) {
    run.createTime = dice_.oneOf<Duration>({0s, 5s});
    return [=, this] { std::ignore = sim_.up(spec, run); };
  };
  bool callsMayHang = false;
  bool foundNoRoom = false;
  const auto drop = [&](const char* name) {
    const Mishaps run = calm();
    callsMayHang |= run.hangsPerThousand > 0;
    return [this, name, run, &foundNoRoom] {
      const auto dropped = sim_.destroy(run, name);
      foundNoRoom |= !dropped && dropped.error().message.find("[no-room]") != std::string::npos;
    };
  };
  const auto inAnyOrder = [&](std::function<void()> first, std::function<void()> second) {
    if (dice_.chance(50)) std::swap(first, second);
    sim_.together(first, dice_.upTo(2s), second);
  };

  if (dice_.chance(20)) {
    sim_.witness.lastNodesGo = foreignNodes_ == 0;
    inAnyOrder(drop("workers"), drop("extra"));
    // A run that hangs shows too late that its pool goes too, so the other has counted on its nodes.
    if (callsMayHang && foundNoRoom)
      std::ignore = sim_.destroy().and_then([&] { return sim_.destroy({}, "extra"); });
    if (!world_.pools.empty()) sim_.witness.object("a destroy of two pools failed");
    return sim_.expectDestroyed();
  }
  const PoolSpec wanted = poolOf(old_.size, "large");
  inAnyOrder(replaceOurs(wanted, dice_.chance(70) ? calm() : mishaps()), drop("extra"));
  if (expect(upCalmly(wanted), "the replacement") && expect(sim_.destroy(calm(), "extra"), "the drop"))
    sim_.expectConverged(wanted);
}

void Story::killNewMachineInSoak() {
  // With no surge, there is no way back from the first batch.
  if (sim_.settings.maxSurge.value == 0) sim_.settings.maxSurge = {1};
  sim_.settings.maxUnavailable = {0};
  world_.heartbeatInterval = 10s;
  sim_.onNews("Soaking", [this] {
    world_.after(dice_.upTo(sim_.settings.soak - 1s), [this] {
      Vm& vm = std::prev(world_.vms.end(), dice_.between(1, 2))->second;
      if (!vm.is("large")) return;
      world_.trace("MACHINE {} dies", vm.id);
      vm.diedAt = world_.now;
    });
  });
  // A dead machine that held no moved pod is no reason to go back.
  if (!sim_.up(poolOf(old_.size, "large"), calm()) && firstMachinesRemain()) finishWith(old_);
}

void Story::keepDataOnOldNode() {
  const PoolSpec wanted = poolOf(old_.size, "large");
  const auto keepData = [this, node = sim_.anyNode()] {
    if (world_.vms.at(node).running()) addLocalVolume(world_, "data", node);
  };
  const int when = dice_.between(0, 2);
  if (when == 0) keepData();
  if (when == 1) sim_.onNews("Soaking", keepData);
  if (when == 2) whenRemovalBegins(3s, [=](Pool&) { keepData(); });
  if (dice_.chance(50)) sim_.settings.overrides = {{.workload = "data", .move = Move::evict}};

  std::ignore = when == 0 && !bound_ && dice_.chance(30) ? sim_.destroy(calm()) : sim_.up(wanted, calm());
  if (world_.pools.empty()) return;
  sim_.witness.lastNodesGo = false;
  sim_.settings.overrides = {{.ns = "shop", .allowDataLoss = true}};
  finishWith(wanted);
}

void Story::keepFilesOnNodes() {
  const PoolSpec wanted = poolOf(old_.size, "large");
  App store = dice_.chance(30) ? daemon("store")
                               : App{"store", dice_.oneOf({AppKind::deployment, AppKind::statefulSet}), 2};
  store.spec.folders = {
      {"files", {"/var/lib/postgresql/data"}, store.kind == AppKind::daemonSet ? "/srv/store" : ""}};
  if (dice_.chance(50)) {
    sim_.populate({store});
  } else {
    sim_.onNews(dice_.oneOf({"Creating pool", "Adding"}), [=, this] { deploy(world_, store); });
  }
  // None of these gives data up.
  sim_.settings.overrides = {{.workload = "store",
                              .move = dice_.chance(50) ? std::optional(Move::leave) : std::nullopt,
                              .allowGap = true}};
  std::ignore = sim_.up(wanted, dice_.chance(70) ? calm() : mishaps());
  world_.onNews.clear();
  sim_.settings.overrides.front() = {.workload = "store", .allowDataLoss = true};
  world_.advance(10s);
  finishWith(wanted);
}

void Story::deleteSecret() {
  const PoolSpec wanted = poolOf(old_.size, "large");
  App& app = world_.apps.at("app1");
  const auto remove = [this, &app] {
    world_.trace("USER deletes the Secret of {}", app.name);
    app.secretDeletedAt = world_.now;
  };
  if (dice_.chance(50)) {
    remove();
    world_.advance(30s);
  } else {
    sim_.onNews("Creating pool", remove);
  }
  std::ignore = sim_.up(wanted, calm());
  world_.onNews.clear();
  app.secretDeletedAt.reset();
  world_.advance(30s);
  finishWith(wanted);
}

void Story::destroyWithoutConsent() {
  sim_.onDelete = OnDelete::drain;
  // The controllers may have been away since the story began.
  const bool runsWorkloads =
      world_.apps.contains("app1") && std::ranges::any_of(world_.podsOf(world_.apps.at("app1")),
                                                          [](const Pod* pod) { return !pod->node.empty(); });
  if (!sim_.destroy(dice_.chance(50) ? calm() : mishaps())) {
    sim_.onDelete = OnDelete::stop;
    return destroy();
  }
  if (foreignNodes_ == 0 && runsWorkloads) sim_.witness.object("the last nodes went with no consent");
}

void Story::keepScaling() {
  App& app = world_.apps.at("app1");
  const bool quick = app.startTime <= 3s && !app.broken && !slowApi_ && !lagging_;
  const bool unconstrained = app.spec.antiAffinity.empty() && app.spec.spread.empty() && !app.minAvailable;
  const bool surges = app.kind == AppKind::deployment && !app.recreate && app.maxSurge.value > 0;
  if (quick && unconstrained && surges) {
    scaling_ = true;
    sim_.onNews("Soaking", [this, &app, redeploys = dice_.chance(50)] { scaleForEver(app, redeploys); });
    sim_.settings.soak = 25s;
  }
  const PoolSpec wanted = poolOf(old_.size, "large");
  expect(sim_.up(wanted, calm()), "a run beside a scaler");
  scaling_ = false;
  finishWith(wanted);
}

void Story::scaleForEver(App& app, bool redeploys) {
  if (!scaling_) return;
  if (redeploys) {
    ++app.revision;
  } else {
    app.replicas += app.replicas % 2 == 0 ? -1 : 1;
  }
  publishChange(world_, app);
  sim_.witness.userScales(app);
  const Duration deployTime = app.replicas * (app.startTime + 2s);
  world_.after(redeploys ? std::max<Duration>(20s, deployTime + 12s) : 5s,
               [=, this, &app] { scaleForEver(app, redeploys); });
}

void Story::wipeLabels() {
  const PoolSpec wanted = changed("large");
  // Only the cloud's label can name a pool until the run has seen it.
  sim_.onNews(dice_.oneOf({"Moving pods", "Soaking"}), [this] {
    Pool& pool = dice_.chance(50) ? world_.pools.front() : world_.pools.back();
    world_.trace("USER wipes the labels of pool {}", pool.id);
    pool.marks = {};
    pool.logicalName.clear();
  });
  const bool done = sim_.up(wanted, dice_.chance(50) ? calm() : mishaps()).has_value();
  world_.onNews.clear();
  if (!done && dice_.chance(25)) return destroy();
  finishWith(wanted);
}

}  // namespace snp::sim
