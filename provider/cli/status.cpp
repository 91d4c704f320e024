#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/command.h"
#include "cli/left_behind.h"
#include "model/detachment.h"
#include "model/keys.h"
#include "net/json.h"
#include "plan/node_marks.h"
#include "plan/other_rollouts.h"
#include "plan/pools/node_readiness.h"
#include "rollout/leftovers.h"
#include "rollout/record/availability.h"

namespace snp::cli {
namespace {

constexpr int jsonFormat = 1;
constexpr Duration watchInterval = 2s;

struct PoolStatus {
  Record record;
  std::string state;
  std::string detail;
  std::vector<std::string> detachedPods;
  bool leftBehind = false;
  bool paused = false;
  std::vector<std::string> deadNodes;
  bool newNodesAreGone = false;
};

struct Overview {
  std::vector<PoolStatus> pools;
  Table<std::vector<std::string>> strayNodes;  // by lineage
};

using Paragraph = std::pair<std::string, Tone>;

std::vector<std::string> deadNodesOf(const Record& record, const Snapshot& snapshot, WallTime now) {
  std::vector<std::string> names;
  if (!record.applied || record.applied->logicalName.empty()) return names;
  for (const auto& [name, node] : snapshot.nodes) {
    const bool isGoing = NodeMarks::of(node).removing;
    if (valueOf(node.labels, keys::pool) == record.applied->logicalName && isDown(node, now) && !isGoing)
      names.push_back(name);
  }
  return names;
}

// Whether a rollout that waits for its next run has made a new pool, and none of that pool's nodes is left.
bool hasLostNewNodes(const Record& record, const Snapshot& snapshot) {
  const bool hasNewPool = std::ranges::any_of(record.pools, [](const auto& entry) {
    // A pool that is rolled into may start empty.
    return entry.second.stage == Stage::incoming && !entry.second.baseSize;
  });
  if (!hasNewPool || !record.change || record.change->state == ChangeState::goingBack) return false;
  bool anyCordoned = false;
  for (const auto& [name, node] : snapshot.nodes) {
    if (markedBy(node) != record.lineage) continue;
    const NodeMarks marks = NodeMarks::of(node);
    if (node.ready && !marks.leaving && !marks.outdated) return false;
    anyCordoned |= marks.cordoned;
  }
  return anyCordoned;
}

PoolStatus statusOf(Record record, const Snapshot& snapshot, WallTime now) {
  // What has changed since the record was written has no known time.
  record.conditions["Available"] = availabilityOf(record, snapshot, WallTime());
  const Condition progressing = record.conditions["Progressing"];
  PoolStatus status{std::move(record), progressing.reason, progressing.message};
  const std::string& lineage = status.record.lineage;
  if (progressing.holds) {
    const bool live = isRunning(status.record, snapshot, now);
    status.state = live ? "Progressing" : "Stalled";
    if (!live) {
      status.record.conditions["Progressing"] = {false, "Stalled", progressing.message};
      status.record.conditions["Degraded"] = {true, "Stalled", "Its run has died."};
      status.detail = fmt::format(
          "Its run has died. It was at: {}\n{}", progressing.message,
          status.record.applied
              ? "Apply again to resume, or run `safenodepool undo`."
              : "It was being created, so its pool may be left behind. Apply again to take it over.");
    }
  }
  status.leftBehind = status.state != "Progressing" && neverCameUp(status.record);
  const std::optional<Change> change = status.record.changeAsAsked();
  status.paused = change && change->paused;
  status.newNodesAreGone = status.state != "Progressing" && hasLostNewNodes(status.record, snapshot);
  if (status.newNodesAreGone) {
    const std::string loss =
        "The new pool has no Ready node, and old nodes are cordoned. Apply again, which opens them if the "
        "pool is gone, or run `safenodepool abort`.";
    status.detail += "\n" + loss;
    status.record.conditions["Available"] = {false, "NewPoolGone", loss};
    status.record.conditions["Degraded"] = {true, "NewPoolGone", loss};
  }
  // The machines of a rollout that waits are still billed.
  if (Receipt& receipt = status.record.log.receipt;
      change && !change->isOver() && status.state != "Progressing")
    receipt = receipt.closedAt(std::chrono::floor<std::chrono::minutes>(now));
  status.deadNodes = deadNodesOf(status.record, snapshot, now);
  if (Condition& degraded = status.record.conditions["Degraded"];
      !degraded.holds && !status.deadNodes.empty())
    degraded = {true, "NodesDown", "Not Ready: " + listSome(status.deadNodes, 10)};
  for (const auto& [key, pod] : snapshot.pods) {
    if (isDetachedBy(pod, lineage) && !pod.terminating()) status.detachedPods.push_back(key);
  }
  return status;
}

Result<Overview> look(const Invocation& call, Cluster& cluster) {
  SNP_LET(documents, cluster.listDocuments());
  Overview overview;
  std::vector<Record> records;
  for (const auto& document : documents) {
    const auto record = decodeRecord(document);
    if (record && isMoveThatIsOver(*record, cluster.snapshot(), call.context.clock.wallNow())) continue;
    records.push_back(record ? *record
                             : Record{.lineage = document.name.substr(
                                          std::min(objectNameOf("").size(), document.name.size()))});
    overview.pools.push_back(record
                                 ? statusOf(*record, cluster.snapshot(), call.context.clock.wallNow())
                                 : PoolStatus{{.name = document.name}, "Unreadable", record.error().message});
  }
  overview.strayNodes = nodesWithoutRecord(records, cluster.snapshot());
  return overview;
}

std::string progressBar(int moved, int total) {
  constexpr int64_t width = 20;
  const int64_t filled = std::clamp<int64_t>(width * moved / total, 0, width);
  return fmt::format("[{}{}] {} of {} moved", std::string(static_cast<size_t>(filled), '#'),
                     std::string(static_cast<size_t>(width - filled), '-'), moved, counted(total, "pod"));
}

Tone toneOf(const PoolStatus& status) {
  if (!status.deadNodes.empty() || status.newNodesAreGone) return Tone::bad;
  if (status.state == "Progressing" || status.state == "Held") return Tone::warning;
  const Condition* available = lookUp(status.record.conditions, "Available");
  return status.state == "Finished" && available != nullptr && available->holds ? Tone::good : Tone::bad;
}

// An undo, or a return to the old config, leaves the state as it was but clears Degraded.
bool needsAttention(const PoolStatus& status) {
  if (status.state == "Unreadable" || status.newNodesAreGone) return true;
  const bool hasFailed =
      status.state == "Stopped" || status.state == "Stalled" || status.state == "RolledBack";
  const Condition* degraded = lookUp(status.record.conditions, "Degraded");
  return hasFailed && degraded != nullptr && degraded->holds;
}

Paragraph asText(const PoolStatus& status) {
  const Record& record = status.record;
  std::vector<std::string> lines{fmt::format("{} ({}): {}", record.name, record.lineage, status.state)};
  if (record.podsToMove > 0) lines.push_back(progressBar(record.podsMoved, record.podsToMove));
  for (const auto& line : split(status.detail, '\n')) lines.push_back(line);
  for (const auto& line : record.progress.lines()) lines.push_back(line);
  if (status.paused) lines.emplace_back("Paused. Run `safenodepool promote` or `safenodepool abort`.");
  if (isHeld(record))
    lines.push_back(
        fmt::format("The hold costs {}.", counted(record.log.receipt.extraMachines, "extra machine")));
  if (isHeld(record) && record.request == Request::promote)
    lines.emplace_back("It is promoted: apply again.");
  if (const auto change = record.changeAsAsked()) {
    lines.push_back(fmt::format("Change: {}. {}", nameOf(change->state), record.log.receipt.text()));
    if (change->needsPromotionToStart())
      lines.emplace_back("It starts again only after `safenodepool promote`.");
  }
  if (!status.deadNodes.empty())
    lines.push_back(fmt::format("Nodes that are down: {}. To replace them, add them to replaceNodes.",
                                listSome(status.deadNodes, 10)));
  if (!status.detachedPods.empty()) lines.push_back("Detached pods: " + listSome(status.detachedPods, 10));
  if (status.leftBehind)
    lines.emplace_back(
        "Looks left behind: no run has finished it. Apply again, or delete its pool in the cloud.");
  for (const auto& [type, condition] : record.conditions) {
    lines.push_back(
        fmt::format("{:<12} {:<6} {:<12} {}", type, condition.holds ? "True" : "False", condition.reason,
                    condition.since == WallTime() ? "now" : "since " + formatTime(condition.since)));
  }
  return {join(lines, "\n  "), toneOf(status)};
}

std::vector<Paragraph> asText(const Overview& overview) {
  std::vector<Paragraph> paragraphs;
  paragraphs.reserve(overview.pools.size() + overview.strayNodes.size());
  for (const auto& status : overview.pools) paragraphs.push_back(asText(status));
  for (const auto& [lineage, nodes] : overview.strayNodes) {
    paragraphs.emplace_back(
        fmt::format("Lineage {} looks left behind: it has nodes, but no record.\n  Nodes: {}\n"
                    "  If a stack still has this pool, its next change writes the record. Otherwise import "
                    "or delete the pool.",
                    lineage, listSome(nodes, 10)),
        Tone::warning);
  }
  if (paragraphs.empty())
    paragraphs.emplace_back("This cluster has no pool, guard or move of safenodepool's.", Tone::plain);
  return paragraphs;
}

Json asJson(const std::optional<Change>& change) {
  if (!change) return nullptr;
  return {{"state", nameOf(change->state)},
          {"heldBy", change->state == ChangeState::held ? nameOf(change->heldBy) : ""},
          {"aborted", change->aborted},
          {"rollbacks", change->rollbacks},
          {"needsPromotion", change->needsPromotionToStart()}};
}

Json asJson(const PoolStatus& status) {
  const Record& record = status.record;
  Json conditions = Json::array();
  for (const auto& [type, condition] : record.conditions) {
    conditions.push_back({{"type", type},
                          {"status", condition.holds ? "True" : "False"},
                          {"reason", condition.reason},
                          {"message", condition.message}});
    if (condition.since != WallTime()) conditions.back()["lastTransitionTime"] = formatTime(condition.since);
  }
  Json pods = Json::object();
  for (const auto& [state, count] : record.progress.pods) pods[state] = count;
  Json waits = Json::array();
  for (const auto& cause : record.progress.causes)
    waits.push_back({{"cause", cause.name}, {"count", cause.waits}, {"longest", cause.longest}});
  return {{"name", record.name},
          {"lineage", record.lineage},
          {"state", status.state},
          {"detail", status.detail},
          {"detachedPods", status.detachedPods},
          {"conditions", conditions},
          {"podsMoved", record.podsMoved},
          {"podsToMove", record.podsToMove},
          {"podsByState", pods},
          {"waits", waits},
          {"leftBehind", status.leftBehind},
          {"paused", status.paused},
          {"held", isHeld(record)},
          {"promoted", isHeld(record) && record.request == Request::promote},
          {"extraMachines", isHeld(record) ? record.log.receipt.extraMachines : 0},
          {"deadNodes", status.deadNodes},
          {"change", asJson(record.changeAsAsked())},
          {"receipt", record.log.receipt.runs > 0 ? record.log.receipt.summary() : Json()}};
}

std::vector<Paragraph> asJson(const Overview& overview) {
  Json pools = Json::array();
  for (const auto& status : overview.pools) pools.push_back(asJson(status));
  Json strays = Json::array();
  for (const auto& [lineage, nodes] : overview.strayNodes)
    strays.push_back({{"lineage", lineage}, {"nodes", nodes}});
  return {{jsonText({{"format", jsonFormat}, {"pools", pools}, {"withoutRecord", strays}}), Tone::plain}};
}

Result<Exit> status(const Invocation& call) {
  const bool watching = call.arguments.has("--watch");
  SNP_LET(cluster, call.connect());
  SNP_TRY(cluster->load(Cluster::Scope::everything));
  if (watching) SNP_TRY(cluster->follow());
  for (std::vector<Paragraph> shown;;) {
    SNP_LET(overview, look(call, *cluster));
    const auto paragraphs = call.arguments.has("--json") ? asJson(overview) : asText(overview);
    if (paragraphs != std::exchange(shown, paragraphs)) {
      if (watching && !call.arguments.has("--json")) call.console.clearScreen();
      for (const auto& [text, tone] : paragraphs) call.console.print(text, tone);
    }
    if (!watching) return std::ranges::any_of(overview.pools, needsAttention) ? Exit::blocked : Exit::done;
    if (!call.context.clock.sleepUnlessCancelled(watchInterval, call.context.cancellation)) return Exit::done;
    SNP_TRY(cluster->awaitChange(0s));
  }
}

}  // namespace

Command statusCommand() {
  return {"status",
          "Show where each pool's rollout stands",
          "It writes nothing. A pool is Progressing, Held, Finished, RolledBack, Stopped, Stalled if its run "
          "has died, or Unreadable if this release cannot read its record.\n"
          "Exit codes: 1 the cluster could not be read, 2 a pool is Unreadable or a failed run has left it "
          "Degraded, 0 otherwise.\n\n"
          "Example:\n"
          "  safenodepool status --watch",
          {{"--watch", "", "Keep it up to date, until Ctrl-C"}, {"--json", "", "Print one line of JSON"}},
          status};
}

}  // namespace snp::cli
