#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/pod.h"

namespace snp {

// No value removes the key.
using LabelEdits = std::map<std::string, std::optional<std::string>>;

// One write. It is refused if the node has changed since `resourceVersion`.
struct NodePatch {
  std::string name;
  std::string resourceVersion;
  LabelEdits labels;
  LabelEdits annotations;
  std::optional<bool> unschedulable;
  // Taints to add and, by key, to remove. All others stay as they are.
  std::vector<Taint> addTaints;
  std::vector<std::string> removeTaints;
};

struct PodName {
  std::string ns;
  std::string name;
  std::string uid;

  static PodName of(const Pod& pod) { return {pod.ns, pod.name, pod.uid}; }
  std::string key() const { return ns + "/" + name; }
};

// One write. It is refused if the name now belongs to another pod.
struct PodPatch {
  PodName pod;
  LabelEdits labels;
  LabelEdits annotations;
  std::optional<OwnerReference> addOwner;  // never as the controller
  std::string removeOwnerUid;
};

// Sets a pod's Ready condition to false with our reason, or back to true. It is refused if the pod has
// changed since `resourceVersion`, so it never overwrites what the kubelet has found.
struct ReadinessPatch {
  PodName pod;
  std::string resourceVersion;
  bool ready = false;
};

// A placeholder pod in kube-system that never starts. Its anti-affinity keeps the selected pods off every
// node that has the same keys::leaving label as its own. It carries the label keys::placeholder.
struct Placeholder {
  std::string name;
  std::string lineage;
  std::string node;
  std::string nodeUid;  // its owner, so that it goes with the node
  std::string podNamespace;
  Selector pods;
};

}  // namespace snp
