#pragma once

#include "model/keys.h"
#include "model/traits.h"

namespace snp::build {

// Of Kubernetes' own kinds, for tests that do not decode them. kube/workloads_test.cpp holds them to the real
// ones.
inline Traits traitsOf(std::string_view kind) {
  return {.builtIn = true,
          .perNode = kind == "DaemonSet",
          .keepsPodNames = kind == "StatefulSet",
          .adoptsPods = kind == "ReplicaSet",
          .hashLabel = kind == "Deployment" ? keys::templateHash : ""};
}

}  // namespace snp::build
