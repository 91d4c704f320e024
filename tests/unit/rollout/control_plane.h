#pragma once

#include "world.h"

// Kubernetes' and the cloud's own loops. Each runs once a tick.
namespace snp::sim {

// Nodes join, fail and leave, and the balancer checks their health.
void runMachines(World& world);
void runControllers(World& world);
void runScheduler(World& world);
void runKubelets(World& world);
void runBudgets(World& world);

// Creates the app's controller, budget and volumes.
void deploy(World& world, const App& app);
// Stores a change to the app's replicas or revision.
void publishChange(World& world, App& app);
// What the Eviction API does.
EvictionAnswer admitEviction(World& world, const PodName& name, const std::string& atVersion);

}  // namespace snp::sim
