#include "base/crypto.h"
#include "base/text.h"
#include "cli/rollout_flags.h"
#include "model/keys.h"
#include "plan/node_marks.h"
#include "rollout/leftovers.h"
#include "rollout/node_move.h"

namespace snp::cli {
namespace {

constexpr const char* nodeOperand = "NODE";

// A move is kept and resumed by its selector, so names become one.
Result<Selector> selectorOfNodes(const Snapshot& snapshot, const Names& names) {
  Names hosts;
  for (const std::string& name : names) {
    const Node* node = lookUp(snapshot.nodes, name);
    if (node == nullptr)
      return fail(
          ErrorKind::invalid,
          R"(There is no node "{}". `kubectl get nodes` lists them. To choose nodes by label, use --from.)",
          name);
    Labels labels = NodeMarks::of(*node).hiddenLabels;
    labels.insert(node->labels.begin(), node->labels.end());
    hosts.insert(valueOf(labels, keys::hostname));
  }
  Selector selector{{{keys::hostname, Requirement::Operator::in, {hosts.begin(), hosts.end()}}}};
  if (selectNodes(snapshot, selector) == names) return selector;
  return fail(ErrorKind::invalid,
              "The label {} does not tell {} from the other nodes. Add a label of your own, and use --from.",
              keys::hostname, listSome({names.begin(), names.end()}));
}

Result<Selector> nodesToEmpty(const Arguments& arguments, const Snapshot& snapshot) {
  const auto names = arguments.all(nodeOperand);
  if (!names.empty()) return selectorOfNodes(snapshot, {names.begin(), names.end()});
  const std::string from = arguments.text("--from");
  return snapshot.nodes.contains(from) ? selectorOfNodes(snapshot, {from}) : arguments.selector("--from");
}

// The same selector gives the same lineage, so that a second run resumes the first.
Result<MoveRequest> requestFrom(const Arguments& arguments, const RolloutSettings& settings,
                                const Snapshot& snapshot) {
  SNP_LET(from, nodesToEmpty(arguments, snapshot));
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
  if (call.arguments.has(nodeOperand) == call.arguments.has("--from"))
    return fail(ErrorKind::invalid,
                "Give either the names of the nodes to empty, or --from with their label.");
  SNP_LET(settings, settingsFrom(call.arguments));
  SNP_LET(cluster, call.connect());
  SNP_TRY(cluster->load(Cluster::Scope::nodes));
  const Snapshot& snapshot = cluster->snapshot();
  SNP_LET(request, requestFrom(call.arguments, settings, snapshot));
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
          "  safenodepool move node-3\n"
          "  safenodepool move --from pool=blue --to pool=green --soak 5m",
          withSteeringFlags({{nodeOperand, "NAME", "The nodes to empty, by name", Option::Use::repeated},
                             {"--from", "SELECTOR", "The nodes to empty, by label"},
                             {"--to", "SELECTOR", "Wait for these nodes, and move only to them"}}),
          move};
}

}  // namespace snp::cli
