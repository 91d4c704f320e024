#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/rollout_flags.h"
#include "cloud/backend.h"
#include "rollout/checks.h"
#include "rollout/leftovers.h"
#include "rollout/node_move.h"
#include "rollout/pool_lifecycle.h"

namespace snp::cli {
namespace {

std::string listed(const std::vector<Leftover>& leftovers) {
  std::string text;
  for (const auto& leftover : leftovers) {
    text += fmt::format("\n  --pool {}: {}, {}, {}", leftover.lineage, leftover.title(),
                        counted(leftover.markedNodes, "marked node"),
                        counted(leftover.detachedPods, "detached pod"));
  }
  return text;
}

// None if there is nothing to undo.
Result<std::optional<Leftover>> choose(const Invocation& call, Cluster& cluster) {
  SNP_TRY(cluster.load(Cluster::Scope::everything));
  SNP_LET(documents, cluster.listDocuments());
  const std::vector<Leftover> all = findLeftovers(cluster.snapshot(), documents);
  if (all.empty()) return std::nullopt;
  std::vector<Leftover> chosen = all;
  if (call.arguments.has("--pool")) {
    const std::string name = call.arguments.text("--pool");
    std::erase_if(chosen, [&](const Leftover& one) { return one.lineage != name && one.name() != name; });
    if (chosen.empty())
      return fail(ErrorKind::invalid, R"("{}" has no unfinished work. These have:{})", name, listed(all));
  }
  if (chosen.size() > 1)
    return fail(ErrorKind::invalid, "Several things can be undone. Choose one:{}", listed(chosen));
  return chosen.front();
}

Result<std::unique_ptr<Cloud>> connectCloud(const Record& record, const Context& context) {
  const auto backend = std::ranges::find(backends(), record.backend, &Backend::key);
  if (backend == backends().end())
    return fail(ErrorKind::invalid, R"(this release knows no cloud "{}")", record.backend);
  return (*backend)->connect(Json(record.location), Json::object(), "", context);
}

// Whether the cloud holds unfinished work. The error says why we must leave the cloud alone.
Result<bool> askCloud(const Leftover& leftover, Context context) {
  const auto& record = leftover.record;
  if (!record) return fail(ErrorKind::failed, "its record in kube-system is missing or unreadable");
  context.impatient = true;
  SNP_LET(cloud, connectCloud(*record, context));
  SNP_LET(unfinished, hasUnfinishedWork(*cloud, leftover.lineage));
  if (!unfinished) return false;
  if (!record->applied)
    return fail(ErrorKind::failed, "it was never finished, so there is nothing to go back to");
  if (isMasked(*record->applied))
    return fail(ErrorKind::failed, "its spec holds secret values, which its record does not keep");
  return true;
}

Result<> undoInCloud(const Invocation& call, const RolloutSettings& settings, const Record& record,
                     const PoolSpec& applied) {
  SNP_LET(cloud, connectCloud(record, call.context));
  const Clients clients{call.context, *cloud, [&] { return call.connect(); }, true};
  return undoRollout(clients, {record.lineage, record.owner, applied, settings, applied, record.poolId,
                               record.backend, record.location});
}

Result<> undoPool(const Invocation& call, Cluster& cluster, const RolloutSettings& settings,
                  const Leftover& leftover) {
  const Result<bool> unfinished = call.arguments.has("--keep-pods")
                                      ? fail(ErrorKind::failed, "--keep-pods was given")
                                      : askCloud(leftover, call.context);
  if (unfinished.value_or(false) && leftover.record && leftover.record->applied)
    return undoInCloud(call, settings, *leftover.record, *leftover.record->applied);
  SNP_LET(reopened, releasePool(call.context, cluster, leftover, unfinished.has_value()));
  if (unfinished) return {};
  return fail(
      ErrorKind::failed,
      "Undid {} only in part. The cloud was left alone: {}\n{}\nAny new machines remain, with the pods "
      "that have moved to them. To remove them, mend the cause and run this again, or apply the old config.",
      leftover.title(), sentenceOf(unfinished.error()),
      reopened ? "Detached pods are reattached, and the old nodes are schedulable."
               : "Detached pods are reattached. The old nodes stay closed, since they were being deleted.");
}

Result<Exit> undo(const Invocation& call) {
  SNP_LET(settings, settingsFrom(call.arguments));
  SNP_LET(cluster, call.connect());
  SNP_LET(leftover, choose(call, *cluster));
  if (!leftover) {
    call.console.print("Nothing to undo: this cluster has no unfinished rollout or move.");
    return Exit::done;
  }
  call.console.info(fmt::format("Undoing {}.", leftover->title()));
  SNP_TRY(isPoolLineage(leftover->lineage)
              ? undoPool(call, *cluster, settings, *leftover)
              : undoMove(call.context, *cluster, settings, *leftover, call.arguments.has("--keep-pods")));
  call.console.print(
      fmt::format("Undid {}. Its nodes are as they were, and no pod is detached.", leftover->title()),
      Tone::good);
  return Exit::done;
}

}  // namespace

Command undoCommand() {
  return {"undo", "Take back a move or an unfinished rollout",
          "For a pool it also removes the new machines, with the cloud's usual credentials.\n"
          "Exit codes: 0 undone or nothing to undo, 1 failed or undone in part, 2 blocked.\n\n"
          "Examples:\n"
          "  safenodepool undo\n"
          "  safenodepool undo --pool workers",
          withPaceFlags({{"--pool", "NAME|LINEAGE", "Which one, if there are several"},
                         {"--keep-pods", "", "Only reopen nodes and reattach pods"}}),
          undo};
}

}  // namespace snp::cli
