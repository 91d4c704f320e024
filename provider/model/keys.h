#pragma once

#include <string_view>

// The label, annotation and taint keys that we read or write on nodes and pods.
namespace snp::keys {

inline constexpr const char* hostname = "kubernetes.io/hostname";
inline constexpr const char* zone = "topology.kubernetes.io/zone";
inline constexpr const char* instanceType = "node.kubernetes.io/instance-type";
inline constexpr const char* unschedulable = "node.kubernetes.io/unschedulable";
inline constexpr const char* excludeFromBalancers = "node.kubernetes.io/exclude-from-external-load-balancers";
inline constexpr const char* scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
inline constexpr const char* safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict";
inline constexpr const char* doNotDisrupt = "karpenter.sh/do-not-disrupt";
inline constexpr const char* clusterApiDrain = "cluster.x-k8s.io/drain";
inline constexpr const char* kruiseBudget = "kruise.io/related-pub";
inline constexpr const char* mirror = "kubernetes.io/config.mirror";
inline constexpr const char* templateHash = "pod-template-hash";
inline constexpr const char* revisionHash = "controller-revision-hash";

// Users' names.
inline constexpr const char* pool = "safenodepool/pool";  // node label: the logical name
inline constexpr const char* move = "safenodepool/move";  // pod annotation

// On nodes, while a rollout is unfinished.
inline constexpr const char* run = "safenodepool/run";              // the lineage that owns the marks below
inline constexpr const char* leaving = "safenodepool/leaving";      // label and taint
inline constexpr const char* outdated = "safenodepool/outdated";    // taint
inline constexpr const char* changes = "safenodepool/changes";      // what to put back
inline constexpr const char* baselines = "safenodepool/baselines";  // how ready its workloads were
inline constexpr const char* held = "safenodepool/held";            // the pods that a budget held
inline constexpr const char* madeFrom =
    "safenodepool/made-from";  // the template, once the pool's has changed

// On pods, while a rollout is unfinished.
inline constexpr const char* detached = "safenodepool/detached";
inline constexpr const char* withdrawn = "safenodepool/withdrawn";  // the labels that we took off
inline constexpr const char* placeholder = "safenodepool/fence";    // label of a placeholder pod: the lineage

// The annotations that a snapshot keeps. Others can be large, and can hold secrets.
inline bool keptAnnotation(std::string_view key) {
  return key.starts_with("safenodepool/") || key == scaleDownDisabled || key == safeToEvict ||
         key == doNotDisrupt || key == mirror || key == kruiseBudget;
}

}  // namespace snp::keys
