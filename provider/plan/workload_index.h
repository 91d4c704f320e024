#pragma once

#include <string>
#include <vector>

#include "model/changes.h"
#include "plan/hash_table.h"
#include "plan/workload.h"

namespace snp {

// What groupWorkloads() answers, kept up to date at the cost of what has changed. It points into the
// snapshot.
class WorkloadIndex {
 public:
  struct PodOfWorkload {
    const Pod* pod;
    const Workload* workload;
  };

  explicit WorkloadIndex(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // Must hear of every change. Returns the uids of the workloads whose pods or controllers have changed.
  Names update(const Changes& changes);

  // By uid. A workload with no unfinished pod is absent.
  const HashTable<Workload>& workloads() const { return workloads_; }
  const std::vector<PodOfWorkload>& podsOn(const std::string& node) const;
  Names workloadsIn(const std::string& ns) const;
  // The uids of the controllers that this one owns, such as a Deployment's ReplicaSets.
  const Names& ownedBy(const std::string& uid) const;

 private:
  // All that it takes to remove a pod after the snapshot has let go of it.
  struct Entry {
    const Pod* pod;
    Workload* workload;
    std::vector<PodOfWorkload>* onNode;
  };

  void addPod(const std::string& key, const Pod& pod, Names& touched);
  void removePod(const std::string& key, Names& touched);
  // Returns whether the controller is new, has gone or has another owner, so that pods may change workload.
  bool updateController(const std::string& uid, Names& touched);

  const Snapshot& snapshot_;
  HashTable<Workload> workloads_;
  HashTable<Entry> pods_;                             // by key
  HashTable<std::vector<PodOfWorkload>> podsByNode_;  // by name
  HashTable<std::string> owners_;                     // of every controller; empty if it has none
  HashTable<Names> owned_;
  Names ownerlessPods_;  // the keys of those that a new controller could claim
};

}  // namespace snp
