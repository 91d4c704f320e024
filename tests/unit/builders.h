#pragma once

#include <string>

#include "model/detachment.h"
#include "model/keys.h"
#include "model/snapshot.h"
#include "traits.h"

// Each builder puts an object into a snapshot and returns it, to be changed further. All are in the
// namespace "shop", and a workload's pods have the label app=<name>.
namespace snp::build {

inline constexpr int64_t mebibyte = int64_t{1} << 20;
inline constexpr int64_t gibibyte = int64_t{1} << 30;

// Ready, with 4 cores, 8Gi and 110 pods.
inline Node& node(Snapshot& snapshot, const std::string& name, const std::string& zone = "a") {
  Node& node = snapshot.nodes[name];
  node.name = name;
  node.uid = "uid-" + name;
  node.labels = {{keys::hostname, name}, {keys::zone, zone}};
  node.ready = true;
  node.capacity = node.allocatable = {{"cpu", 4000}, {"memory", 8 * gibibyte}, {"pods", 110}};
  return node;
}

inline PodSpec requesting(int64_t millicores, int64_t memory = 0) {
  return {.requests = {{"cpu", millicores}, {"memory", memory}}};
}

inline Selector app(const std::string& name) {
  return Selector::of({{"app", name}});
}

inline AffinityTerm term(const std::string& name, const std::string& topologyKey = keys::hostname) {
  return {app(name), {}, {}, topologyKey};
}

// With no controller. It is running and ready, unless it has no node.
inline Pod& pod(Snapshot& snapshot, const std::string& name, const std::string& node, PodSpec spec = {},
                const std::string& ns = "shop") {
  Pod& pod = snapshot.pods[ns + "/" + name];
  pod.ns = ns;
  pod.name = name;
  pod.uid = "uid-pod-" + name;
  pod.labels = {{"app", name}};
  pod.spec = std::make_shared<const PodSpec>(std::move(spec));
  pod.node = node;
  pod.ready = !node.empty();
  pod.phase = node.empty() ? PodPhase::pending : PodPhase::running;
  return pod;
}

// The pods <name>-0, <name>-1 and so on, one for each entry of `nodes`.
inline void podsOf(Snapshot& snapshot, const std::string& name, const OwnerReference& owner,
                   const std::vector<std::string>& nodes, const PodSpec& spec) {
  const auto shared = std::make_shared<const PodSpec>(spec);
  for (size_t index = 0; index < nodes.size(); ++index) {
    Pod& added = pod(snapshot, name + "-" + std::to_string(index), nodes[index]);
    added.labels = {{"app", name}};
    if (owner.kind == "ReplicaSet") added.labels.edit()[keys::templateHash] = "h1";
    added.controller = owner;
    added.spec = shared;
  }
}

inline OwnerReference referenceTo(const Controller& controller) {
  return {controller.apiVersion, controller.kind, controller.name, controller.uid, controller.traits};
}

// With no pods.
inline Controller& controller(Snapshot& snapshot, const std::string& kind, const std::string& name,
                              size_t replicas) {
  Controller& controller = snapshot.controllers["uid-" + name];
  controller = {.kind = kind,
                .ns = "shop",
                .name = name,
                .uid = "uid-" + name,
                .apiVersion = "apps/v1",
                .traits = traitsOf(kind)};
  controller.replicas = static_cast<int>(replicas);
  controller.selector = app(name);
  return controller;
}

inline Controller& deployment(Snapshot& snapshot, const std::string& name,
                              const std::vector<std::string>& nodes, const PodSpec& spec = {}) {
  Controller& deployment = controller(snapshot, "Deployment", name, nodes.size());
  Controller& replicaSet = controller(snapshot, "ReplicaSet", name + "-h1", nodes.size());
  replicaSet.owner = referenceTo(deployment);
  replicaSet.selector = Selector::of({{"app", name}, {keys::templateHash, "h1"}});
  podsOf(snapshot, name, referenceTo(replicaSet), nodes, spec);
  return deployment;
}

// An Argo Rollout at rest.
inline Controller& rollout(Snapshot& snapshot, const std::string& name,
                           const std::vector<std::string>& nodes) {
  constexpr const char* hashLabel = "rollouts-pod-template-hash";
  Controller& rollout = deployment(snapshot, name, nodes);
  rollout.kind = "Rollout";
  rollout.apiVersion = "argoproj.io/v1alpha1";
  rollout.traits = {.hashLabel = hashLabel};
  Controller& replicaSet = snapshot.controllers.at(rollout.uid + "-h1");
  replicaSet.owner = referenceTo(rollout);
  replicaSet.selector = Selector::of({{"app", name}, {hashLabel, "h1"}});
  for (size_t index = 0; index < nodes.size(); ++index)
    snapshot.pods.at("shop/" + name + "-" + std::to_string(index)).labels = {{"app", name},
                                                                             {hashLabel, "h1"}};
  return rollout;
}

inline Controller& statefulSet(Snapshot& snapshot, const std::string& name,
                               const std::vector<std::string>& nodes, const PodSpec& spec = {}) {
  Controller& statefulSet = controller(snapshot, "StatefulSet", name, nodes.size());
  podsOf(snapshot, name, referenceTo(statefulSet), nodes, spec);
  return statefulSet;
}

inline Controller& daemonSet(Snapshot& snapshot, const std::string& name,
                             const std::vector<std::string>& nodes, const PodSpec& spec = {}) {
  Controller& daemonSet = controller(snapshot, "DaemonSet", name, nodes.size());
  daemonSet.podSpec = std::make_shared<const PodSpec>(spec);
  daemonSet.podLabels = {{"app", name}};
  podsOf(snapshot, name, referenceTo(daemonSet), nodes, spec);
  return daemonSet;
}

inline void job(Snapshot& snapshot, const std::string& name, const std::vector<std::string>& nodes,
                PodSpec spec = {}) {
  spec.runsToCompletion = true;
  podsOf(snapshot, name, {"batch/v1", "Job", name, "uid-" + name, {.endsByItself = true}}, nodes, spec);
}

// Over the pods of the workload `name`. It has no limit yet, and its status allows one eviction.
inline Budget& budget(Snapshot& snapshot, const std::string& name) {
  return snapshot.budgets["shop/" + name] = {
             .ns = "shop", .name = name, .selector = app(name), .disruptionsAllowed = 1};
}

inline Service& service(Snapshot& snapshot, const std::string& name) {
  return snapshot.services["shop/" + name] = {.ns = "shop", .name = name, .selector = {{"app", name}}};
}

// A ReadWriteOnce volume of the driver "disk", tied to the nodes that have these labels, if any.
inline Volume& volume(Snapshot& snapshot, Pod& pod, const Labels& where = {}) {
  const std::string name = "data-" + pod.name;
  pod.claims.push_back(name);
  snapshot.claims[pod.ns + "/" + name] = {name, true};
  Volume& volume = snapshot.volumes[name] = {.driver = "disk", .handle = name};
  if (!where.empty()) volume.nodeAffinity = {{Selector::of(where), {}}};
  return volume;
}

// As a surge leaves a pod of deployment().
inline void detach(Pod& pod, const std::string& lineage = "run") {
  const std::string name = pod.labels.all().at("app");
  pod.annotations[keys::detached] = Detachment{lineage, "uid-" + name, "uid-" + name + "-h1", "h1"}.text();
  pod.labels.edit().erase(keys::templateHash);
  pod.controller.reset();
}

}  // namespace snp::build
