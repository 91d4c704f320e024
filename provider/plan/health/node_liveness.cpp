#include "plan/health/node_liveness.h"

#include <algorithm>

namespace snp {
namespace {

// A kubelet renews its Lease four times in the Lease's duration, and can be this late.
constexpr Duration heartbeatSlack = 5s;

}  // namespace

void NodeLiveness::observe(const Table<Lease>& leases, Instant askedAt, WallTime wallNow, Duration took) {
  std::erase_if(heartbeats_, [&](const auto& entry) { return !leases.contains(entry.first); });
  for (const auto& [name, lease] : leases) {
    const auto [entry, firstSight] =
        heartbeats_.try_emplace(name, Heartbeat{lease.renewedAt, lease.duration, askedAt, askedAt + took});
    Heartbeat& heartbeat = entry->second;
    if (firstSight && !requiredAfter_) {
      // This trusts the kubelet's clock. Seeing the Lease change does not.
      heartbeat.notBefore = askedAt - std::chrono::abs(wallNow - lease.renewedAt);
    } else if (lease.renewedAt != heartbeat.renewedAt) {
      heartbeat = {lease.renewedAt, lease.duration, heartbeat.listedAt, askedAt + took, heartbeat.listedAt};
    }
    listInterval_ = askedAt - std::exchange(heartbeat.listedAt, askedAt);
  }
}

bool NodeLiveness::isAlive(const Node& node, Instant now) const {
  if (!node.ready) return false;
  const Heartbeat* heartbeat = lookUp(heartbeats_, node.name);
  // With no Lease to go by, only staying Ready for long enough shows it.
  if (heartbeat == nullptr) return !requiredAfter_ || now - *requiredAfter_ >= nodeMonitorTime;
  if (!heartbeat->notBefore || heartbeat->notBefore < requiredAfter_) return false;
  // A large cluster's Leases are listed seldom, which makes every heartbeat look older.
  const Duration listingLag = std::min(2 * listInterval_, heartbeat->leaseDuration / 2);
  return now - *heartbeat->notBefore <= heartbeat->leaseDuration / 4 + heartbeatSlack + listingLag;
}

Names NodeLiveness::aliveNodes(const Snapshot& snapshot, Instant now) const {
  Names alive;
  for (const auto& [name, node] : snapshot.nodes) {
    if (isAlive(node, now)) alive.insert(name);
  }
  return alive;
}

GateAnswer NodeLiveness::check(const GateView& view) {
  GateAnswer answer;
  for (const auto& [uid, workload] : view.workloads) {
    for (const Pod* pod : workload.pods) {
      const NodeIndex::Entry& host = view.nodes[pod->node];
      if (!pod->serving() || host.node == nullptr || host.leaving || isAlive(*host.node, view.now)) continue;
      const Heartbeat* heartbeat = lookUp(heartbeats_, pod->node);
      const Duration silence =
          view.now - (heartbeat != nullptr ? heartbeat->changedAt : requiredAfter_.value_or(view.now));
      const bool isNew = host.arrival && !view.drain.goingBack;
      // Only a list shows a silence: the time in which we could not ask does not count. By then Kubernetes
      // should have marked its pods as unready, which a rollback must know.
      if (isNew && heartbeat != nullptr &&
          heartbeat->listedAt - heartbeat->changedAt >= std::max(heartbeat->leaseDuration, nodeMonitorTime)) {
        return GateAnswer::unhealthy(fmt::format("node {}, which runs {}, has sent no heartbeat for {}.",
                                                 pod->node, pod->key(), formatDuration(silence)));
      }
      if (answer.verdict != GateAnswer::Verdict::pass && answer.wait.elapsed >= silence) continue;
      answer = GateAnswer::waitFor({fmt::format("node {} to show that it is alive", pod->node), "", silence});
    }
  }
  return answer;
}

}  // namespace snp
