#include "base/crypto.h"
#include "cli/rollout_flags.h"
#include "rollout/leftovers.h"
#include "rollout/node_move.h"

namespace snp::cli {
namespace {

// The same selector gives the same lineage, so that a second run resumes the first.
Result<MoveRequest> requestFrom(const Arguments& arguments) {
  SNP_LET(from, arguments.selector("--from"));
  SNP_LET(settings, settingsFrom(arguments));
  MoveRequest request{
      .lineage = std::string(movePrefix) + shortHash(from.text()),
      .name = from.text(),
      .route = {{from}},
      .settings = settings,
      .resumeHint = "Run the same command to resume, or `safenodepool undo` to put things back."};
  if (arguments.has("--to")) {
    SNP_LET(to, arguments.selector("--to"));
    request.route.to = to;
    request.exclusive = true;
  }
  return request;
}

Result<Exit> move(const Invocation& call) {
  SNP_LET(request, requestFrom(call.arguments));
  SNP_LET(cluster, call.connect());
  SNP_TRY(cluster->load(Cluster::Scope::nodes));
  const Snapshot& snapshot = cluster->snapshot();
  if (selectNodes(snapshot, request.route.from.front()).empty())
    return fail(ErrorKind::invalid, "No node matches {}. {}", request.name, suggestSelectors(snapshot));
  if (request.route.sources(snapshot).empty())
    return fail(ErrorKind::invalid, "Every node of --from also matches --to, so there is none to empty.");

  SNP_LET(outcome, moveNodes(call.context, *cluster, request));
  forgetMovesThatAreOver(*cluster, call.context.clock.wallNow());
  call.console.print(
      outcome + "\nThey stay cordoned, and their machines can go. `safenodepool undo` puts things back.",
      Tone::good);
  return Exit::done;
}

}  // namespace

Command moveCommand() {
  return {"move", "Empty these nodes, keeping every workload ready. Deletes no machine",
          "The nodes stay cordoned. Run it again to resume, or `safenodepool undo` to go back.\n"
          "Exit codes: 0 emptied, 1 failed or rolled back, 2 blocked.\n\n"
          "Examples:\n"
          "  safenodepool move --from kubernetes.io/hostname=node-3\n"
          "  safenodepool move --from pool=blue --to pool=green --soak 5m",
          withSteeringFlags({{"--from", "SELECTOR", "The nodes to empty, by label", Option::Use::required},
                             {"--to", "SELECTOR", "Wait for these nodes, and move only to them"}}),
          move};
}

}  // namespace snp::cli
