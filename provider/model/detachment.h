#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/pod.h"

namespace snp {

// The note on a pod that we took out of its ReplicaSet: all that it takes to put the pod back.
struct Detachment {
  std::string lineage;
  std::string deploymentUid;
  std::string replicaSetUid;
  std::string templateHash;
  int64_t generation = 0;  // the Deployment's, at the time
  int replicas = 0;

  static std::optional<Detachment> of(const Pod& pod);
  std::string text() const;
};

}  // namespace snp
