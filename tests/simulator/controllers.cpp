#include <algorithm>

#include "simulator/control_plane.h"
#include "traits.h"

namespace snp::sim {
namespace {

constexpr const char* hashLabel = "pod-template-hash";

OwnerReference referenceTo(const Controller& controller) {
  return {"apps/v1", controller.kind, controller.name, controller.uid, controller.traits};
}

std::string hashOf(int revision) {
  return fmt::format("h{}", revision);
}
std::string replicaSetUid(const App& app, int revision) {
  return app.uid() + "-" + hashOf(revision);
}

void createPod(World& world, const App& app, const OwnerReference& owner, const std::string& suffix,
               const std::function<void(Pod&)>& complete = {}) {
  if (app.podsAreRefused) return;
  const std::string id = std::to_string(++world.lastId);
  Pod pod{.ns = "shop", .name = app.name + "-" + (suffix.empty() ? id : suffix), .uid = "pod-" + id};
  pod.createdAt = world.wallNow();
  pod.labels = {{"app", app.name}};
  if (app.served) pod.labels.edit()[servedLabel] = app.name;
  if (app.keptByFinalizer) pod.finalizers = {"example.test/keep"};
  pod.controller = owner;
  pod.spec = std::make_shared<const PodSpec>(app.spec);
  if (complete) complete(pod);
  world.api.pods[pod.key()] = pod;
  world.publishPod(pod.key());
}

// Adopts and releases by labels, and returns the live pods that the ReplicaSet then owns.
std::vector<Pod*> claimPods(World& world, const App& app, const Controller& replicaSet) {
  std::vector<Pod*> owned;
  for (Pod* pod : world.podsOf(app)) {
    if (pod->terminating()) continue;
    const bool matches = replicaSet.selector.matches(pod->labels);
    const bool mine = pod->controller && pod->controller->uid == replicaSet.uid;
    if (mine ? !matches : matches && !pod->controller) {
      pod->controller = matches ? std::optional(referenceTo(replicaSet)) : std::nullopt;
      world.publishPod(pod->key());
    }
    if (matches) owned.push_back(pod);
  }
  return owned;
}

void syncReplicaSet(World& world, const App& app, int revision) {
  const Controller& replicaSet = world.api.controllers.at(replicaSetUid(app, revision));
  std::vector<Pod*> pods = claimPods(world, app, replicaSet);
  for (auto count = std::ssize(pods); count < replicaSet.replicas; ++count) {
    createPod(world, app, referenceTo(replicaSet), "",
              [&](Pod& pod) { pod.labels.edit()[hashLabel] = hashOf(revision); });
  }
  if (std::ssize(pods) <= replicaSet.replicas) return;
  // The surplus is taken from the unscheduled, the pending, the unready, those that turned ready last, and
  // then the youngest.
  std::ranges::stable_sort(pods, std::greater<>(), [](const Pod* pod) {
    return std::tuple(pod->node.empty(), pod->phase == PodPhase::pending, !pod->ready,
                      pod->ready ? pod->readySince : std::nullopt, pod->createdAt);
  });
  pods.resize(pods.size() - static_cast<size_t>(replicaSet.replicas));
  for (Pod* pod : pods) world.beginToStop(*pod);
}

void scaleReplicaSet(World& world, const App& app, int revision, int replicas) {
  const std::string uid = replicaSetUid(app, revision);
  const auto [entry, isNew] = world.api.controllers.try_emplace(uid);
  Controller& replicaSet = entry->second;
  if (isNew) {
    replicaSet = {"ReplicaSet", "shop", app.name + "-" + hashOf(revision), uid,
                  referenceTo(world.api.controllers.at(app.uid()))};
    replicaSet.traits = build::traitsOf(replicaSet.kind);
    replicaSet.selector = Selector::of({{"app", app.name}, {hashLabel, hashOf(revision)}});
  } else if (replicaSet.replicas == replicas) {
    return;
  }
  replicaSet.replicas = replicas;
  world.publishController(uid);
}

void writeStatus(World& world, const App& app, bool updating) {
  Controller& controller = world.api.controllers.at(app.uid());
  if (controller.observedGeneration == controller.generation && controller.updating == updating) return;
  controller.observedGeneration = controller.generation;
  controller.updating = updating;
  world.publishController(app.uid());
}

// A rolling update with maxUnavailable: 0.
void syncDeployment(World& world, const App& app) {
  const auto wanted = [&](int revision) {
    const Controller* replicaSet = lookUp(world.api.controllers, replicaSetUid(app, revision));
    return replicaSet != nullptr ? replicaSet->replicas : 0;
  };
  const auto ready = [&](int revision) {
    return static_cast<int>(std::ranges::count_if(world.podsOf(app), [&](const Pod* pod) {
      return pod->serving() && valueOf(pod->labels, hashLabel) == hashOf(revision);
    }));
  };
  int old = 0;
  for (int revision = 1; revision < app.revision; ++revision) old += wanted(revision);
  const int room = app.replicas + app.maxSurge.roundedUp(app.replicas) - old;
  scaleReplicaSet(world, app, app.revision, std::min(app.replicas, std::max(wanted(app.revision), room)));
  int spare = old == 0 ? 0 : old + ready(app.revision) - app.replicas;
  for (int revision = 1; revision < app.revision; ++revision) {
    const int cut = std::clamp(spare, 0, wanted(revision));
    scaleReplicaSet(world, app, revision, wanted(revision) - cut);
    spare -= cut;
  }
  for (int revision = 1; revision <= app.revision; ++revision) syncReplicaSet(world, app, revision);
  writeStatus(world, app, old > 0);
}

void syncStatefulSet(World& world, const App& app) {
  writeStatus(world, app, false);
  for (int ordinal = 0; ordinal < app.replicas; ++ordinal) {
    const Pod* pod = lookUp(world.api.pods, fmt::format("shop/{}-{}", app.name, ordinal));
    if (pod == nullptr) {
      createPod(world, app, referenceTo(world.api.controllers.at(app.uid())), std::to_string(ordinal),
                [&](Pod& added) {
                  if (app.hasVolume) added.claims = {added.name};
                });
    }
    if (app.ordered && (pod == nullptr || !pod->serving())) return;
  }
  if (const auto pods = world.podsOf(app); std::ssize(pods) > app.replicas) world.beginToStop(*pods.back());
}

void syncDaemonSet(World& world, const App& app) {
  writeStatus(world, app, false);
  const auto pods = world.podsOf(app);
  for (const auto& entry : world.api.nodes) {
    const Node& node = entry.second;
    const bool barred = std::ranges::any_of(
        node.taints, [&](const Taint& taint) { return taint.keepsPodsOff() && !app.spec.tolerates(taint); });
    if (barred || !app.spec.selects(node) || std::ranges::find(pods, node.name, &Pod::node) != pods.end())
      continue;
    createPod(world, app, referenceTo(world.api.controllers.at(app.uid())), "",
              [&](Pod& pod) { pod.node = node.name; });
  }
}

void syncJob(World& world, App& app) {
  const auto pods = world.podsOf(app);
  if (!pods.empty() && pods.front()->finished()) app.replicas = 0;
  if (pods.empty() && app.replicas > 0)
    createPod(world, app, {"batch/v1", "Job", app.name, app.uid(), {.endsByItself = true}}, "");
}

}  // namespace

void runControllers(World& world) {
  for (auto& [name, app] : world.apps) {
    if (app.kind == AppKind::deployment) syncDeployment(world, app);
    if (app.kind == AppKind::statefulSet) syncStatefulSet(world, app);
    if (app.kind == AppKind::daemonSet) syncDaemonSet(world, app);
    if (app.kind == AppKind::job) syncJob(world, app);
  }
}

void deploy(World& world, const App& app) {
  world.apps[app.name] = app;
  world.apps[app.name].spec.runsToCompletion = app.kind == AppKind::job;
  if (app.kind == AppKind::job) return;
  const std::array kinds{"Deployment", "StatefulSet", "DaemonSet"};
  Controller controller{kinds.at(static_cast<size_t>(app.kind)), "shop", app.name, app.uid()};
  controller.traits = build::traitsOf(controller.kind);
  controller.generation = app.generation;
  controller.replicas = app.replicas;
  controller.selector = Selector::of({{"app", app.name}});
  controller.recreate = app.recreate;
  controller.maxSurge = app.maxSurge;
  controller.ordered = app.ordered;
  if (app.kind == AppKind::daemonSet) {
    controller.podSpec = std::make_shared<const PodSpec>(app.spec);
    controller.podLabels = {{"app", app.name}};
  }
  world.api.controllers[app.uid()] = controller;
  world.publishController(app.uid());

  if (app.served) {
    world.api.services["shop/" + app.name] = {
        .ns = "shop", .name = app.name, .selector = {{servedLabel, app.name}}, .podTargets = app.podTargets};
  }
  if (app.minAvailable || app.maxUnavailable) {
    world.api.budgets["shop/" + app.name] = {
        "shop", app.name, "", controller.selector, app.minAvailable, app.maxUnavailable, app.broken};
    world.publishBudget("shop/" + app.name);
  }
  constexpr int mostReplicas = 9;
  for (int ordinal = 0; app.hasVolume && ordinal < mostReplicas; ++ordinal) {
    const std::string name = fmt::format("{}-{}", app.name, ordinal);
    world.api.claims["shop/" + name] = {name, true};
    world.api.volumes[name] = {"disk", name};
  }
}

void addLocalVolume(World& world, const std::string& claim, const std::string& node) {
  world.trace("USER keeps {} on {}", claim, node);
  world.volumeAddedAt[claim] = world.now;
  world.api.claims["shop/" + claim] = {claim, true};
  world.api.volumes[claim] = {.local = true,
                              .nodeAffinity = {{Selector::of({{"kubernetes.io/hostname", node}}), {}}}};
}

void publishChange(World& world, App& app) {
  world.trace("USER sets {} to {} replicas of revision {}", app.name, app.replicas, app.revision);
  app.changedAt = world.now;
  Controller& controller = world.api.controllers.at(app.uid());
  controller.generation = ++app.generation;
  controller.replicas = app.replicas;
  world.publishController(app.uid());
}

}  // namespace snp::sim
