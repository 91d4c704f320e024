#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/command.h"
#include "model/detachment.h"
#include "net/json.h"
#include "plan/rivals.h"
#include "rollout/record.h"

namespace snp::cli {
namespace {

constexpr int jsonFormat = 1;
constexpr Duration watchInterval = 2s;
// How far the clock of the machine that holds a Lease may be behind ours.
constexpr Duration clockSkew = 15s;

struct PoolStatus {
  Record record;
  std::string state;
  std::string detail;
  std::vector<std::string> detachedPods;
};

bool isLive(const Lease* lease, WallTime now) {
  return lease != nullptr && !lease->holder.empty() && now - lease->renewedAt < lease->duration + clockSkew;
}

PoolStatus statusOf(Record record, const Snapshot& snapshot, WallTime now) {
  const Condition progressing = record.conditions["Progressing"];
  PoolStatus status{std::move(record), progressing.reason, progressing.message};
  const std::string& lineage = status.record.lineage;
  if (progressing.holds) {
    const bool live = isLive(lookUp(snapshot.leases, objectNameOf(lineage)), now);
    status.state = live ? "Progressing" : "Stalled";
    if (!live) {
      status.detail = fmt::format(
          "Its run has died. It was at: {}\n{}", progressing.message,
          status.record.applied
              ? "Apply again to resume, or run `safenodepool undo`."
              : "It was being created, so its pool may be left behind. Apply again to take it over.");
    }
  }
  for (const auto& [key, pod] : snapshot.pods) {
    const auto note = Detachment::of(pod);
    if (note && note->lineage == lineage && !pod.terminating()) status.detachedPods.push_back(key);
  }
  return status;
}

Result<std::vector<PoolStatus>> look(const Invocation& call, Cluster& cluster) {
  SNP_LET(documents, cluster.listDocuments());
  std::vector<PoolStatus> statuses;
  for (const auto& document : documents) {
    auto record = decodeRecord(document);
    statuses.push_back(record ? statusOf(std::move(*record), cluster.snapshot(), call.context.clock.wallNow())
                              : PoolStatus{{.name = document.name}, "Unreadable", record.error().message});
  }
  return statuses;
}

std::string asText(const std::vector<PoolStatus>& statuses) {
  std::vector<std::string> lines;
  for (const auto& status : statuses) {
    lines.push_back(fmt::format("{} ({}): {}", status.record.name, status.record.lineage, status.state));
    for (const auto& line : split(status.detail, '\n')) lines.push_back("  " + line);
    if (!status.detachedPods.empty())
      lines.push_back("  Detached pods: " + listSome(status.detachedPods, 10));
  }
  return lines.empty() ? "This cluster has no pool, guard or move of safenodepool's." : join(lines, "\n");
}

std::string asJson(const std::vector<PoolStatus>& statuses) {
  Json pools = Json::array();
  for (const auto& status : statuses) {
    pools.push_back({{"name", status.record.name},
                     {"lineage", status.record.lineage},
                     {"state", status.state},
                     {"detail", status.detail},
                     {"detachedPods", status.detachedPods}});
  }
  return jsonText({{"format", jsonFormat}, {"pools", pools}});
}

Result<Exit> status(const Invocation& call) {
  const bool watching = call.arguments.has("--watch");
  SNP_LET(cluster, call.connect());
  SNP_TRY(cluster->load(Cluster::Scope::everything));
  if (watching) SNP_TRY(cluster->follow());
  for (std::string shown;;) {
    SNP_LET(statuses, look(call, *cluster));
    const std::string text = call.arguments.has("--json") ? asJson(statuses) : asText(statuses);
    if (text != std::exchange(shown, text)) call.console.print(text);
    if (!watching || !call.context.clock.sleepUnlessCancelled(watchInterval, call.context.cancellation))
      return Exit::done;
    SNP_TRY(cluster->awaitChange(0s));
  }
}

}  // namespace

Command statusCommand() {
  return {"status",
          "Show where each pool's rollout stands",
          "It writes nothing. A pool is Progressing, Finished, RolledBack, Stopped, or Stalled if its run "
          "has died.\n\n"
          "Example:\n"
          "  safenodepool status --watch",
          {{"--watch", "", "Print again whenever something changes, until Ctrl-C"},
           {"--json", "", "Print one line of JSON"}},
          status};
}

}  // namespace snp::cli
