#pragma once

#include <string>
#include <vector>

#include "base/time.h"
#include "model/labels.h"

namespace snp {

// What decides how traffic can be taken off a pod, beyond the snapshot. It is read once, and not watched.
struct Routing {
  // The Services that an Ingress or a TargetGroupBinding puts behind a balancer that sends to pods.
  Names podTargetServices;
  // The policies of network plugins and meshes, as text. Each kind has selectors of its own make.
  std::string otherPolicies;

  bool otherPoliciesMayUse(const std::string& label) const {
    return otherPolicies.find(label) != std::string::npos;
  }
  bool operator==(const Routing&) const = default;
};

// A time in which the API server did not answer.
struct ServerOutage {
  Instant since;
  Instant until;

  bool operator==(const ServerOutage&) const = default;
};

}  // namespace snp
