#include "resource/fleet_gate.h"

#include <algorithm>
#include <cstdlib>

#include "base/crypto.h"
#include "base/text.h"
#include "fleet/rules.h"
#include "resource/fleet_stages.h"
#include "resource/state.h"
#include "rollout/preflight.h"

namespace snp {
namespace {

constexpr const char* gateToken = "safenodepool:index:FleetGate";
constexpr const char* passedNote = "passed";      // how many changes have, so that no approval serves twice
constexpr const char* lastSkipNote = "lastSkip";  // for when the cluster could not take it
constexpr const char* skipVariable = "SAFENODEPOOL_SKIP_GATES";

Shape inputShape() {
  return Shape::ofInputs(gateToken);
}

Checked checkInputs(const Json& inputs) {
  Checked checked = inputShape().check(inputs);
  if (!checked.problems.empty()) return checked;
  const Json& stages = member(checked.value, "stages");
  const Json& own = member(checked.value, "stage");
  checked.problems = stageProblems(stages);
  const auto mayBeOwn = [&](const Json& stage) {
    return isUnknown(stage) || isUnknown(member(stage, "name")) || member(stage, "name") == own;
  };
  if (own.is_string() && stages.is_array() && std::none_of(stages.begin(), stages.end(), mayBeOwn))
    checked.problems.push_back({"stage", "is not the name of any entry of stages"});
  return checked;
}

Result<ResourceState> advanced(ResourceState state, const Json& inputs) {
  Checked checked = checkInputs(inputs);
  if (!checked.problems.empty()) return fail(errorOf(checked.problems));
  state.inputs = std::move(checked.value);
  return state;
}

// None if nothing changes that has to pass.
std::optional<fleet::GatedChange> changeOf(const std::string& gateId, const ResourceState& before,
                                           JsonView inputs) {
  Names changed;
  for (const auto& change : changesBetween(inputShape(), before.inputs, inputs.json()))
    changed.insert(change.keys.front());
  if (!changed.contains("version") && !changed.contains("triggers")) return std::nullopt;
  const auto version = Version::parse(inputs["version"].text());
  const std::string id =
      shortHash(join({gateId, std::to_string(JsonView(before.notes)[passedNote].count()),
                      version.value_or(Version{}).text(), hashOfTriggers(inputs["triggers"].textMap())},
                     "\n"));
  return fleet::GatedChange{id, inputs["stage"].text(), changed.contains("version") ? version : std::nullopt,
                            inputs["onDrift"].text() != "warn"};
}

std::string skipReason() {
  const char* reason = std::getenv(skipVariable);  // NOLINT(concurrency-mt-unsafe): nothing sets one
  return std::string(trim(reason != nullptr ? reason : ""));
}

// A new gate knows no earlier inputs, so the stage's own pools tell whether its version is a change. The id
// has no part that differs from one attempt to create it to the next.
fleet::GatedChange changeOfNewGate(JsonView inputs) {
  const auto version = Version::parse(inputs["version"].text());
  const std::string id = shortHash(join({inputs["stage"].text(), version.value_or(Version{}).text(),
                                         hashOfTriggers(inputs["triggers"].textMap())},
                                        "\n"));
  return {id, inputs["stage"].text(), version, inputs["onDrift"].text() != "warn"};
}

bool upgradesStage(const EngineCall& call, const fleet::GatedChange& change, const Json& inputs) {
  if (!change.version) return false;
  auto members = membersOf(member(inputs, "stages"), call.config);
  std::erase_if(members, [&](const fleet::Member& cluster) { return cluster.blank.stage != change.stage; });
  const auto isBehind = [&](const fleet::PoolView& pool) {
    return pool.version && pool.version->olderThan(*change.version);
  };
  return std::ranges::any_of(fleet::look(members, call.context), [&](const fleet::ClusterView& cluster) {
    return std::ranges::any_of(cluster.pools, isBehind);
  });
}

// Returns the blockers that were skipped.
Result<Findings> decide(const EngineCall& call, const fleet::GatedChange& change, const Json& inputs) {
  const Context& context = call.context;
  const auto report = fleet::look(membersOf(member(inputs, "stages"), call.config), context);
  if (context.cancellation.requested()) return fail(ErrorKind::cancelled, "Stopped. Nothing was changed.");
  Findings findings = fleet::judge(change, report, context.clock.wallNow());
  Findings blockers = withSeverity(findings, Severity::blocker);
  if (!blockers.empty() && !skipReason().empty()) {
    context.reporter.warn(fmt::format("{} lets this change pass the gate: {}", skipVariable, skipReason()));
    for (auto& finding : findings) finding.consent.closedGate = true;
  }
  if (call.onFindings) {
    call.onFindings(findings);
    if (!blocks(findings)) return blockers;
  }
  SNP_TRY(reportOrFail(findings, "change stage " + change.stage, context.reporter));
  return blockers;
}

// An emergency does not wait for a cluster that cannot take the entry.
std::string recordSkip(const EngineCall& call, const fleet::GatedChange& change, JsonView inputs,
                       const Findings& skipped) {
  Names names;
  for (const auto& finding : skipped) names.emplace(finding.code.name);
  const std::string text =
      redact(fmt::format("stage {} at {} skipped {}: {}", change.stage, inputs["version"].text(),
                         join({names.begin(), names.end()}, ", "), skipReason()));
  for (const auto& cluster : membersOf(member(inputs, "stages"), call.config)) {
    if (cluster.blank.stage != change.stage) continue;
    if (const auto written = fleet::recordSkip(cluster, change.id, text, call.context); !written) {
      call.context.reporter.warn(fmt::format("The skip is recorded in the state, but not in cluster {}: {}",
                                             cluster.blank.name, written.error().message));
    }
  }
  return formatTime(call.context.clock.wallNow()) + " " + text;
}

// With nothing stored, the gate is new, or has been renamed.
std::optional<fleet::GatedChange> changeAt(const EngineCall& call, const std::optional<Stored>& stored,
                                           const ResourceState& before, const Json& inputs) {
  if (stored) return changeOf(stored->id, before, inputs);
  const fleet::GatedChange change = changeOfNewGate(inputs);
  return !containsUnknown(inputs) && upgradesStage(call, change, inputs) ? std::optional(change)
                                                                         : std::nullopt;
}

Result<Json> pass(const EngineCall& call, const std::optional<Stored>& stored, const Json& inputs) {
  SNP_LET(before, stored ? ResourceState::open(inputShape(), stored->state) : ResourceState{});
  SNP_LET(state, advanced(before, inputs));
  if (const auto change = changeAt(call, stored, before, state.inputs)) {
    SNP_LET(skipped, decide(call, *change, state.inputs));
    if (!skipped.empty()) state.notes[lastSkipNote] = recordSkip(call, *change, state.inputs, skipped);
    state.notes[passedNote] = int64_t{JsonView(before.notes)[passedNote].count()} + 1;
  }
  return state.stored();
}

}  // namespace

std::string FleetGate::token() const {
  return gateToken;
}

Checked FleetGate::check(const EngineCall& /*call*/, const Json& inputs) {
  return checkInputs(inputs);
}

Result<Diff> FleetGate::diff(const EngineCall& /*call*/, const Stored& stored, const Json& inputs) {
  SNP_LET(state, ResourceState::open(inputShape(), stored.state));
  return Diff{changesBetween(inputShape(), state.inputs, checkInputs(inputs).value)};
}

Result<Json> FleetGate::preview(const EngineCall& call, const std::optional<Stored>& stored,
                                const Json& inputs) {
  SNP_LET(before, stored ? ResourceState::open(inputShape(), stored->state) : ResourceState{});
  SNP_LET(state, advanced(before, inputs));
  const auto change = changeAt(call, stored, before, state.inputs);
  if (change && containsUnknown(state.inputs)) {
    call.context.reporter.info(
        "The gate decides in the apply, since some of its inputs cannot be known yet.");
  } else if (change) {
    SNP_TRY(decide(call, *change, state.inputs));
  }
  return state.stored();
}

Outcome FleetGate::create(const EngineCall& call, const Json& inputs) {
  const auto state = pass(call, std::nullopt, inputs);
  if (!state) return {.error = state.error()};
  return {Stored{randomId(), *state}};
}

Result<std::optional<Reading>> FleetGate::read(const EngineCall& /*call*/, const Stored& stored) {
  if (stored.state.empty())
    return fail(ErrorKind::invalid, "A FleetGate cannot be imported. Declare it instead");
  SNP_TRY(ResourceState::open(inputShape(), stored.state));
  return Reading{stored};
}

Outcome FleetGate::update(const EngineCall& call, const Stored& stored, const Json& inputs) {
  const auto state = pass(call, stored, inputs);
  if (!state) return {.error = state.error()};
  return {Stored{stored.id, *state}};
}

std::string GetDrift::token() const {
  return driftToken;
}

Result<Json> GetDrift::invoke(const EngineCall& call, const Json& arguments) {
  const Json& stages = member(arguments, "stages");
  if (const auto problems = stageProblems(stages); !problems.empty()) return fail(errorOf(problems));
  return jsonOf(fleet::look(membersOf(stages, call.config), call.context));
}

}  // namespace snp
