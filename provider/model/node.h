#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/labels.h"
#include "model/version.h"

namespace snp {

// By Kubernetes' resource name. "cpu" is in millicores, all others in whole units (bytes, pods, devices).
using Resources = std::map<std::string, int64_t, std::less<>>;

struct Node {
  std::string name;
  std::string uid;
  std::string resourceVersion;
  WallTime createdAt;
  Labels labels;
  Labels annotations;  // only those that keptAnnotation() names
  std::vector<Taint> taints;
  bool unschedulable = false;
  bool ready = false;
  std::string problem;  // why it is not ready
  std::string providerId;
  std::string systemUuid;
  std::optional<Version> kubeletVersion;
  Resources capacity;
  Resources allocatable;
  std::vector<std::string> volumesAttached;  // "kubernetes.io/csi/<driver>^<handle>"
  bool silent = false;                       // its kubelet has stopped reporting
};

}  // namespace snp
