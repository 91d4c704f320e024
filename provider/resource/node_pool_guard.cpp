#include "resource/node_pool_guard.h"

#include <algorithm>

#include "base/crypto.h"
#include "resource/plan_file.h"
#include "resource/rollout_input.h"
#include "resource/state.h"
#include "rollout/guard.h"
#include "rollout/pool_lifecycle.h"
#include "rollout/preflight.h"

namespace snp {
namespace {

constexpr const char* selectorsNote = "selectors";  // each that it has had, oldest first
constexpr const char* unfinishedNote = "unfinished";
// Diff runs on every `up`, also where the cluster cannot be reached.
constexpr Duration diffPatience = 5s;

Shape inputShape() {
  return Shape::ofInputs(guardToken);
}

Checked checkInputs(const Json& inputs) {
  Checked checked = inputShape().check(inputs);
  for (auto& problem : rolloutProblems(member(checked.value, "rollout")))
    checked.problems.push_back(std::move(problem));
  const RolloutSettings settings = settingsOf(member(checked.value, "rollout"));
  constexpr const char* cannotHold =
      "a guard cannot hold, since the engine deletes the old pool once the guard has succeeded. Leave it "
      "out, or use a SafeNodePool";
  if (settings.hold != Hold::never) checked.problems.push_back({"rollout.hold", cannotHold});
  if (settings.runFor) checked.problems.push_back({"rollout.runFor", cannotHold});
  if (checked.problems.empty() && member(checked.value, "nodeSelector").empty()) {
    checked.problems.push_back(
        {"nodeSelector",
         "is empty, which would select every node. Give the label that holds the pool's id or name"});
  }
  return checked;
}

Context impatient(Context context) {
  context.impatient = true;
  return context;
}

// The state once these inputs are applied.
Result<ResourceState> advanced(ResourceState state, const Json& inputs) {
  Checked checked = checkInputs(inputs);
  if (!checked.problems.empty()) return fail(errorOf(checked.problems));
  const JsonView earlier = JsonView(state.notes)[selectorsNote];
  Json selectors = earlier.isArray() ? earlier.json() : Json::array();
  for (const Json& selector : {member(state.inputs, "nodeSelector"), member(checked.value, "nodeSelector")}) {
    if (!selector.empty() && std::find(selectors.begin(), selectors.end(), selector) == selectors.end())
      selectors.push_back(selector);
  }
  state.inputs = std::move(checked.value);
  state.notes[selectorsNote] = std::move(selectors);
  state.notes.erase(unfinishedNote);
  state.notes.erase(acceptsDowntimeNote);
  if (acceptsDowntime(state.inputs)) state.notes[acceptsDowntimeNote] = true;
  return state;
}

// One that is not known yet selects nothing, as its nodes do not exist yet.
Selector selectorOf(JsonView labels) {
  const Labels known = labels.textMap();
  const bool whole = !known.empty() && known.size() == labels.json().size();
  return Selector::of(whole ? known : Labels{{"safenodepool/pool", "(unknown)"}});
}

MoveRequest requestOf(const EngineCall& call, const std::string& lineage, const ResourceState& state) {
  MoveRequest request{
      .lineage = lineage,
      .name = call.logicalName,
      .owner = shortHash(call.address),
      .route = {.to = selectorOf(member(state.inputs, "nodeSelector"))},
      .settings = settingsOf(member(state.inputs, "rollout")),
      .freshTargets = true,
      .resumeHint = "The old pool is kept. Apply again to resume, or run `safenodepool undo`.",
      .secrets = call.secrets,
      .stack = call.stack()};
  request.settings.requireZeroDowntime = !JsonView(state.notes)[acceptsDowntimeNote].flag();
  for (const JsonView labels : JsonView(state.notes)[selectorsNote].items())
    request.route.from.push_back(selectorOf(labels));
  return request;
}

Result<> announce(const EngineCall& call, const Preflight& preflight) {
  Reporter& reporter = call.context.reporter;
  SNP_TRY(writePlanFile(call, "Guard", preflight.text(PlanFormat::markdown), preflight.findings));
  if (preflight.pods + preflight.left > 0 && !blocks(preflight.findings))
    reporter.info("The old nodes will be emptied before their pool is deleted. " + preflight.text());
  const std::string action = fmt::format(R"(empty the old nodes of guard "{}")", call.logicalName);
  if (call.onFindings) {
    call.onFindings(preflight.findings);
    return blocks(preflight.findings) ? fail(ErrorKind::blocked, "Cannot {}. Nothing was changed.", action)
                                      : Result<>();
  }
  return reportOrFail(preflight.findings, action, reporter);
}

}  // namespace

std::vector<std::string> NodePoolGuard::sourcesOf(const std::string& stateKey) const {
  if (stateKey == ResourceState::keyOfNote(selectorsNote)) return {"/nodeSelector"};
  return {};
}

Checked NodePoolGuard::check(const EngineCall& /*call*/, const Json& inputs) {
  return checkInputs(inputs);
}

Result<Diff> NodePoolGuard::diff(const EngineCall& call, const Stored& stored, const Json& inputs) {
  SNP_LET(state, ResourceState::open(inputShape(), stored.state));
  Diff result{changesBetween(inputShape(), state.inputs, checkInputs(inputs).value),
              JsonView(state.notes)[unfinishedNote].flag()};
  ignoreFormerDefault(state.inputs, JsonView(state.notes)[acceptsDowntimeNote].flag(), result.changes);
  if (!result.changes.empty() || result.unfinished) return result;

  // A killed run, or an undo, leaves work that the state does not show.
  Context brief = impatient(call.context);
  brief.deadline = brief.clock.now() + diffPatience;
  const auto due = connect(state.inputs, brief).and_then([&](const std::unique_ptr<Cluster>& cluster) {
    return guardHasWork(*cluster, requestOf(call, stored.id, state));
  });
  if (!due) {
    call.context.reporter.warn(fmt::format(R"(Could not ask whether guard "{}" has nodes left to empty: {})",
                                           call.logicalName, due.error().message));
  }
  result.unfinished = due.value_or(false);
  if (!result.unfinished) SNP_TRY(writePlanFile(call, "Guard", "No change.", {}));
  return result;
}

Result<Json> NodePoolGuard::preview(const EngineCall& call, const std::optional<Stored>& stored,
                                    const Json& inputs) {
  SNP_LET(before, stored ? ResourceState::open(inputShape(), stored->state) : ResourceState{});
  SNP_LET(state, advanced(before, inputs));
  if (!stored) return state.stored();
  if (containsUnknown(member(state.inputs, "kubeconfig")) ||
      containsUnknown(member(state.inputs, "rollout"))) {
    call.context.reporter.info(
        "The preflight waits for the apply, since kubeconfig or rollout cannot be known yet.");
    return state.stored();
  }
  const Context brief = impatient(call.context);
  SNP_LET(cluster, connect(state.inputs, brief));
  SNP_LET(preflight, previewGuard(brief, *cluster, requestOf(call, stored->id, state)));
  SNP_TRY(announce(call, preflight));
  return state.stored();
}

Outcome NodePoolGuard::create(const EngineCall& call, const Json& inputs) {
  const auto state = advanced({}, inputs);
  if (!state) return {.error = state.error()};
  const auto cluster = connect(state->inputs, call.context);
  if (!cluster) return {.error = cluster.error()};
  MoveRequest request = requestOf(call, std::string(guardPrefix) + randomId(), *state);
  request.resumeHint = "The guard was not created.";
  if (const auto applied = applyGuard(call.context, **cluster, request); !applied) {
    // With no state, nothing would ever remove its record.
    if (applied.error().kind != ErrorKind::unavailable)
      std::ignore = releaseGuard(call.context, **cluster, request);
    return {.error = applied.error()};
  }
  return {Stored{request.lineage, state->stored()}};
}

Result<std::optional<Reading>> NodePoolGuard::read(const EngineCall& /*call*/, const Stored& stored) {
  if (stored.state.empty())
    return fail(ErrorKind::invalid,
                "A NodePoolGuard cannot be imported. Declare it: creating one moves no pod");
  SNP_LET(state, ResourceState::open(inputShape(), stored.state));
  Reading reading{stored};
  if (JsonView(state.notes)[unfinishedNote].flag())
    reading.unfinished = "The old nodes are not empty yet. The next update goes on.";
  return reading;
}

Outcome NodePoolGuard::update(const EngineCall& call, const Stored& stored, const Json& inputs) {
  auto before = ResourceState::open(inputShape(), stored.state);
  if (!before) return {.error = before.error()};
  const auto state = advanced(*before, inputs);
  if (!state) return {.error = state.error()};
  const auto applied =
      connect(state->inputs, call.context).and_then([&](const std::unique_ptr<Cluster>& cluster) {
        return applyGuard(call.context, *cluster, requestOf(call, stored.id, *state));
      });
  if (applied) {
    if (!applied->empty()) call.context.reporter.info(*applied);
    return {Stored{stored.id, state->stored()}};
  }
  // The new pool exists and may get pods, so its selector is remembered too.
  before->notes[selectorsNote] = member(state->notes, selectorsNote);
  before->notes[unfinishedNote] = true;
  return {Stored{stored.id, before->stored()}, applied.error()};
}

Result<> NodePoolGuard::remove(const EngineCall& call, const Stored& stored) {
  SNP_LET(state, ResourceState::open(inputShape(), stored.state));
  const auto onDelete = onDeleteOf(state.inputs);
  if (onDelete != OnDelete::force) {
    const Context context = onDelete ? call.context : impatient(call.context);
    auto emptied = connect(state.inputs, context).and_then([&](const std::unique_ptr<Cluster>& cluster) {
      return emptyGuardedNodes(context, *cluster, requestOf(call, stored.id, state), onDelete);
    });
    if (failedWith(emptied, ErrorKind::blocked) || failedWith(emptied, ErrorKind::unhealthy)) return emptied;
    if (!emptied) {
      return fail(emptied.error().kind, "Cannot tell whether the guard's nodes are empty: {}\n{}",
                  sentenceOf(emptied.error()), howToForceDelete(call.context.reporter));
    }
  }
  const Context brief = impatient(call.context);
  auto released = connect(state.inputs, brief).and_then([&](const std::unique_ptr<Cluster>& cluster) {
    return releaseGuard(brief, *cluster, requestOf(call, stored.id, state));
  });
  if (released || failedWith(released, ErrorKind::blocked) || failedWith(released, ErrorKind::cancelled))
    return released;
  call.context.reporter.warn(
      fmt::format("The guard is deleted, but its cluster was not tidied: {}\nIf the cluster still exists, "
                  "`safenodepool undo` "
                  "reopens any node that the guard closed.",
                  sentenceOf(released.error())));
  return {};
}

Result<std::unique_ptr<Cluster>> NodePoolGuard::connect(JsonView inputs, const Context& context) const {
  // The default kubeconfig may lead to any cluster.
  const std::string& kubeconfig = inputs["kubeconfig"].text();
  if (kubeconfig.empty()) return fail(ErrorKind::invalid, "kubeconfig is empty. Give its contents or a path");
  return connect_({.text = kubeconfig}, context);
}

}  // namespace snp
