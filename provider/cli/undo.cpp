#include "cli/undo.h"

#include <algorithm>

#include "base/text.h"
#include "cli/rollout_flags.h"
#include "rollout/undo.h"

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
Result<std::optional<Leftover>> choose(Cluster& cluster, const std::optional<std::string>& wanted) {
  SNP_TRY(cluster.load(Cluster::Scope::everything));
  SNP_LET(documents, cluster.listDocuments());
  const std::vector<Leftover> all = findLeftovers(cluster.snapshot(), documents);
  if (all.empty()) return std::nullopt;
  std::vector<Leftover> chosen = all;
  if (wanted) {
    const std::string& name = *wanted;
    std::erase_if(chosen, [&](const Leftover& one) { return one.lineage != name && one.name() != name; });
    if (chosen.empty())
      return fail(ErrorKind::invalid, R"("{}" has no unfinished work. These have:{})", name, listed(all));
  }
  if (chosen.size() > 1)
    return fail(ErrorKind::invalid, "Several things can be undone. Choose one:{}", listed(chosen));
  return chosen.front();
}

Result<Exit> undoChosen(const Invocation& call) {
  return undo(call,
              call.arguments.has("--pool") ? std::optional(call.arguments.text("--pool")) : std::nullopt);
}

}  // namespace

Result<Exit> undo(const Invocation& call, const std::optional<std::string>& name, bool aborts) {
  SNP_TRY(settingsFrom(call.arguments));
  SNP_LET(cluster, call.connect());
  SNP_LET(leftover, choose(*cluster, name));
  if (!leftover) {
    call.console.print("Nothing to undo: this cluster has no unfinished rollout or move.");
    return Exit::done;
  }
  SNP_LET(settings, settingsFrom(call.arguments, leftover->record ? leftover->record->settings : ""));
  call.console.info(fmt::format("Undoing {}.", leftover->title()));
  const UndoRequest request{call.context, [&] { return call.connect(); }, settings,
                            call.arguments.has("--keep-pods"), aborts};
  SNP_TRY(undoLeftover(request, *cluster, *leftover));
  call.console.print(
      fmt::format("Undid {}. Its nodes are as they were, and no pod is detached.", leftover->title()),
      Tone::good);
  return Exit::done;
}

Command undoCommand() {
  return {"undo", "Take back a move or an unfinished rollout",
          "For a pool it also removes the new machines, with the cloud's usual credentials.\n"
          "It goes by the settings of the last run, where no flag says otherwise.\n"
          "Exit codes: 0 undone or nothing to undo, 1 failed or undone in part, 2 blocked.\n\n"
          "Examples:\n"
          "  safenodepool undo\n"
          "  safenodepool undo --pool workers",
          withPaceFlags({{"--pool", "NAME|LINEAGE", "Which one, if there are several"},
                         {"--keep-pods", "", "Only reopen nodes and reattach pods"}}),
          undoChosen};
}

}  // namespace snp::cli
