#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/keys.h"
#include "model/pod.h"

namespace snp {

// The note on a pod that we took out of its ReplicaSet: all that it takes to put the pod back.
struct Detachment {
  std::string lineage;
  std::string workloadUid;  // such as a Deployment's
  std::string replicaSetUid;
  std::string templateHash;
  int64_t generation = 0;  // the workload's, at the time
  int replicas = 0;
  std::string hashLabel = keys::templateHash;  // the label that had `templateHash`

  static std::optional<Detachment> of(const Pod& pod);
  std::string text() const;
};

bool isDetachedBy(const Pod& pod, const std::string& lineage);

}  // namespace snp
