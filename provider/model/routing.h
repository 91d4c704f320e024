#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/labels.h"

namespace snp {

// What turns a Service's address into a pod's. kube-proxy keeps a pod's open connections whatever becomes of
// its endpoint, and others do not.
struct DataPlane {
  std::string name;  // "Cilium 1.18.1"
  bool keepsUnready = true;
  bool keepsUnlisted = true;
  std::string upgrade;  // a sentence on the release that keeps an unready pod's

  bool operator==(const DataPlane&) const = default;
};

// What decides how traffic can be taken off a pod, beyond the snapshot. It is read once, and not watched.
struct Routing {
  // The Services that an Ingress or a TargetGroupBinding puts behind a balancer that sends to pods.
  Names podTargetServices;
  // The policies of network plugins and meshes, as text. Each kind has selectors of its own make.
  std::string otherPolicies;
  Names ingressBackends;  // the Services that any Ingress names
  DataPlane dataPlane;
  // By Service, where what is installed calls for another default than that of the setting.
  std::map<std::string, Duration> trafficDelays;
  std::map<std::string, Duration> deregisterDelays;
  bool balancersHonourExclusion = true;  // they drop a node that has the label keys::excludeFromBalancers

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
