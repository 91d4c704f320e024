#pragma once

#include <optional>
#include <string>

#include "plan/health/gate.h"

namespace snp {

// A dead machine's Node and pods read Ready until Kubernetes gives up on its kubelet, which takes this long.
inline constexpr Duration nodeMonitorTime = 55s;

// Passes once each node that runs a moved workload's pod has shown that it is alive, by renewing its Lease.
class NodeLiveness final : public Gate {
 public:
  // From now on only a heartbeat after this moment counts. Until then, any recent one does.
  void requireHeartbeatAfter(Instant moment) { requiredAfter_ = moment; }
  // Takes a list of the nodes' Leases, which was asked for at `askedAt` and came after `took`.
  void observe(const Table<Lease>& leases, Instant askedAt, WallTime wallNow, Duration took = 0s);

  GateAnswer check(const GateView& view) override;
  Names aliveNodes(const Snapshot& snapshot, Instant now) const;

 private:
  struct Heartbeat {
    WallTime renewedAt;  // by the kubelet's clock
    Duration leaseDuration;
    Instant listedAt;
    Instant changedAt;  // when we first saw this one
    // By our clock, it came no earlier than this.
    std::optional<Instant> notBefore;
  };

  bool isAlive(const Node& node, Instant now) const;

  std::optional<Instant> requiredAfter_;
  HashTable<Heartbeat> heartbeats_;  // by node
  Duration listInterval_ = 0s;
};

}  // namespace snp
