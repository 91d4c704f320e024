#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace snp {

// The pods that stand in for each other: those of one Deployment or other controller, or one bare pod.
// It points into a snapshot.
struct Workload {
  std::string uid;
  std::string kind;  // "Pod" for a bare pod
  std::string ns;
  std::string name;
  const Controller* controller = nullptr;  // null for a kind that we do not watch
  std::vector<const Pod*> pods;            // unfinished, on any node, detached ones included
  bool staysOnNode = false;                // a mirror pod, our placeholder, or a DaemonSet
  Traits traits;
  bool bare = false;  // no controller would start its pod again

  static Workload ledBy(const Controller& controller);
  // The one that the pod belongs to, as yet with no pods.
  static Workload of(const Snapshot& snapshot, const Pod& pod);

  std::string key() const { return ns + "/" + name; }
  // Those of one pod, or else of its template.
  const Labels& podLabels() const;
  // Whether its kind can. A pod's Method says whether that pod may.
  bool canSurge() const { return controller != nullptr && !traits.hashLabel.empty(); }
};

// The pod's own controller, such as its ReplicaSet. Null if the snapshot does not have it.
const Controller* directControllerOf(const Snapshot& snapshot, const Pod& pod);

// A copy of the pod as its controller would start it again, even if it is detached or terminating.
Pod replacementFor(const Pod& pod);

// The controller that a ReplicaSet runs its pods for, such as its Deployment. Any other leads itself.
const Controller& leaderOf(const Snapshot& snapshot, const Controller& controller);

// By uid.
Table<Workload> groupWorkloads(const Snapshot& snapshot);

}  // namespace snp
