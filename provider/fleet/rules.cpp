#include "fleet/rules.h"

#include <fmt/core.h>

#include <algorithm>

namespace snp::fleet {
namespace {

using Reach = ClusterView::Reach;

std::string titleOf(const ClusterView& cluster) {
  return cluster.name == cluster.stage ? "cluster " + cluster.name
                                       : fmt::format("cluster {} of stage {}", cluster.name, cluster.stage);
}

std::string titleOf(const ClusterView& cluster, const std::string& pool) {
  return fmt::format(R"({}, pool "{}")", titleOf(cluster), pool);
}

void addDrift(const ClusterView& cluster, const Consent& consent, Findings& findings) {
  if (cluster.reach == Reach::unreadable) {
    findings.push_back({codes::fleetUnreadable, titleOf(cluster),
                        "cannot be read, so it may have drifted: " + cluster.problem,
                        "Fix the access to it, then apply again.", "", consent});
  } else if (cluster.reach == Reach::absent) {
    findings.push_back({codes::fleetAbsent, titleOf(cluster), "counts as not created yet: " + cluster.problem,
                        "If it exists, fix its entry in `stages`."});
  }
  for (const auto& drift : cluster.drift()) {
    findings.push_back(
        {codes::fleetDrift, titleOf(cluster, drift.pool),
         fmt::format("{}: declared {}, found {}", drift.field, drift.declared, drift.found),
         fmt::format("To restore it, refresh and apply stage {} with its gate's version and triggers "
                     "unchanged. To keep it, declare it there and run `safenodepool approve --drift {}` on "
                     "that cluster.",
                     cluster.stage, drift.id),
         "", consent});
  }
}

// What keeps a cluster of an earlier stage from vouching for the version.
void addOrder(const ClusterView& cluster, const Version& version, Duration wait, WallTime now,
              Findings& findings) {
  const auto refuse = [&](FindingCode code, std::string subject, std::string cause, std::string wayOn) {
    findings.push_back({code, std::move(subject), std::move(cause), std::move(wayOn)});
  };
  const std::string first = fmt::format("Bring stage {} to {} first.", cluster.stage, version.text());
  if (cluster.pools.empty()) {
    refuse(codes::fleetOrder, titleOf(cluster),
           fmt::format("is {}, so nothing shows that it runs {}", cluster.state(), version.text()), first);
  }
  for (const auto& pool : cluster.pools) {
    const std::string title = titleOf(cluster, pool.name);
    if (pool.held) {
      refuse(codes::fleetOrder, title, "has a rollout that is held",
             "See `safenodepool status` there, and finish it first.");
    } else if (pool.rolling) {
      refuse(codes::fleetOrder, title, "has an unfinished rollout", "Let it finish, or resume it.");
    } else if (pool.version && pool.version->olderThan(version)) {
      refuse(codes::fleetOrder, title,
             fmt::format("runs {}, not yet {}", pool.version->text(), version.text()), first);
    } else if (!pool.ailment.empty()) {
      refuse(codes::fleetUnhealthy, title, pool.ailment, "Fix it, then apply again.");
    } else if (const WallTime end = pool.finishedAt + wait; wait > 0s && now < end) {
      refuse(
          codes::fleetWait, title,
          fmt::format("finished at {}, and this stage waits {}", formatTime(pool.finishedAt),
                      formatDuration(wait)),
          fmt::format("The wait ends at {}, in {}. Apply again then.",
                      formatTime(std::chrono::ceil<std::chrono::seconds>(end)), formatDuration(end - now)));
    }
  }
}

}  // namespace

Findings judge(const GatedChange& change, const Report& report, WallTime now) {
  Findings findings;
  Duration wait = 0s;
  bool needsApproval = false;
  bool approved = false;
  for (const auto& cluster : report) {
    addDrift(cluster, {.closedGate = !change.driftBlocks}, findings);
    if (cluster.stage != change.stage) continue;
    wait = std::max(wait, cluster.wait);
    needsApproval = needsApproval || cluster.needsApproval;
    approved = approved || cluster.approved.contains(change.id);
  }
  for (const auto& cluster : report) {
    if (!change.version || cluster.stage == change.stage) break;
    addOrder(cluster, *change.version, wait, now, findings);
  }
  if (needsApproval && !approved) {
    findings.push_back({codes::fleetApproval, "stage " + change.stage, "this change is not approved",
                        fmt::format("Run `safenodepool approve --change {}` on a cluster of this stage, then "
                                    "apply again.",
                                    change.id)});
  }
  return findings;
}

}  // namespace snp::fleet
