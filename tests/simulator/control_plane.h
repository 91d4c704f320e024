#pragma once

#include "simulator/world.h"

// Kubernetes' and the cloud's own loops. Each runs once a tick.
namespace snp::sim {

// Nodes join, fail and leave, and the balancer checks their health.
void runMachines(World& world);
void runControllers(World& world);
void runScheduler(World& world);
void runKubelets(World& world);
void runBudgets(World& world);
void runEndpoints(World& world);
void runProxies(World& world);

// Whether a balancer that sends straight to pods still has this one as a target.
bool isBalancerTarget(const World& world, const std::string& podUid);
// Nothing in the cluster can write meanwhile, and the proxies watch again only some time after it.
void restartServer(World& world, Duration downFor);

// Creates the app's controller, budget and volumes.
void deploy(World& world, const App& app);
// Stores a change to the app's replicas or revision.
void publishChange(World& world, App& app);
// Its container exits once, and is ready again after that long.
void crash(World& world, Pod& pod, Duration downFor = 3s);
// The kubelets' heartbeats, by node.
Table<Lease> nodeLeases(const World& world);
// Binds a claim that no pod mounts to a volume on this node's own disk.
void addLocalVolume(World& world, const std::string& claim, const std::string& node);
// What the Eviction API does.
EvictionAnswer admitEviction(World& world, const PodName& name, const std::string& atVersion,
                             bool dryRun = false);

}  // namespace snp::sim
