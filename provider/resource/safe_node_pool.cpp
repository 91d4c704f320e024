#include "resource/safe_node_pool.h"

#include <algorithm>
#include <cstdlib>

#include "base/crypto.h"
#include "base/text.h"
#include "resource/carried_settings.h"
#include "resource/plan_file.h"
#include "resource/pool_preview.h"
#include "resource/rollout_input.h"
#include "rollout/inventory.h"
#include "rollout/turns.h"

namespace snp {
namespace {

// Diff runs on every `up`, also where the cloud cannot be reached.
constexpr Duration diffPatience = 5s;

Result<std::unique_ptr<Cloud>> connect(const EngineCall& call, const PoolRecord& record) {
  const Json inputs =
      withCarried(record.inputs, unnamedAmong(*record.backend, record.carried, record.inputs));
  return record.backend->connect(member(inputs, record.backend->key()), call.config, record.account,
                                 call.context);
}

// To bring the lineage to what `wanted` has applied.
PoolRequest requestOf(const EngineCall& call, const std::string& lineage,
                      const std::optional<PoolRecord>& from, const PoolRecord& wanted) {
  PoolRequest request{.lineage = lineage,
                      .owner = shortHash(call.address),
                      .spec = specOf(*wanted.backend, wanted.wanted(), wanted.logicalName),
                      .settings = settingsOf(member(wanted.applied, "rollout")),
                      .poolId = from ? JsonView(from->outputs)["poolId"].text()
                                     : poolToAdopt(*wanted.backend, wanted.applied),
                      .backend = wanted.backend->key(),
                      .location = locationOf(*wanted.backend, wanted.applied).value_or(Labels{})};
  if (from) request.previous = specOf(*from->backend, from->finished(), from->logicalName);
  // An import lists all that it finds, but no program has declared that. So what a program omits stays.
  if (request.previous && !from->poolHasHadLabels()) {
    request.previous->machines.openFields.clear();
    request.previous->liveFields.clear();
  }
  request.settings.requireZeroDowntime = !wanted.acceptsDowntime;
  request.secrets = call.secrets;
  request.spec.expiry.asOf = call.context.clock.wallNow();
  request.labelled = from && from->poolHasHadLabels();
  request.stack = call.stack();
  request.wasHeld = from && JsonView(from->outputs)["held"].flag();
  return request;
}

EngineCall forDiff(EngineCall call) {
  call.context.impatient = true;
  call.context.deadline = call.context.clock.now() + diffPatience;
  return call;
}

// Whether `auto` would keep this pool, whatever the change. No, if the cloud does not say.
bool mustRoll(Cloud& cloud, const std::string& poolId) {
  if (!cloud.abilities().editsPools) return false;
  const auto pools = cloud.pools().value_or(std::vector<Pool>{});
  const auto pool = std::ranges::find(pools, poolId, &Pool::id);
  if (pool == pools.end()) return false;
  return pool->isRolling() ||
         !boundTo(cloud.balancers().value_or(std::vector<BalancerTarget>{}), *pool).empty();
}

std::string lostLabelsText(const std::string& name) {
  return fmt::format(
      R"(Pool "{}" has lost safenodepool's labels in the cloud. The next update puts them back.)", name);
}

std::string adoptedText(const std::string& name) {
  return fmt::format(
      R"(Pool "{}" was adopted as it was, and differs from the program. The next update fixes that.)", name);
}

// Returns a line for the plan, which is empty if nothing new is carried.
Result<std::string> carryFromAdopted(const EngineCall& call, PoolRecord& record) {
  const std::string poolId = poolToAdopt(*record.backend, record.inputs);
  if (poolId.empty()) return "";
  SNP_LET(cloud, connect(call, record));
  const auto pools = cloud->pools();
  if (failedWith(pools, ErrorKind::notFound)) return "";
  if (!pools) return fail(pools.error());
  const auto pool = std::ranges::find(*pools, poolId, &Pool::id);
  if (pool == pools->end()) return "";
  const Backend& backend = *record.backend;
  record.carried =
      unnamedAmong(backend, machineSettingsIn(backend, inputsOf(backend, {}, *pool)), record.inputs);
  if (record.carried.empty()) return "";
  return fmt::format(
      "\nIt keeps these settings, which the program does not name: {}. To drop one, declare it as empty.",
      join(pathsOf(record.carried), ", "));
}

Outcome flatten(Result<Outcome> outcome) {
  return outcome ? std::move(*outcome) : Outcome{.error = outcome.error()};
}

}  // namespace

SafeNodePool::SafeNodePool(Backends backends, PoolOperations operations)
    : backends_(std::move(backends)), operations_(std::move(operations)) {}

std::vector<std::string> SafeNodePool::sourcesOf(const std::string& stateKey) const {
  return PoolRecord::sourcesOf(backends_, stateKey);
}

Checked SafeNodePool::check(const EngineCall& call, const Json& inputs) {
  Checked checked = checkPoolInputs(backends_, inputs, call.logicalName);
  noteSteering(call, checked.value);
  const Backend* backend = backendOf(backends_, checked.value);
  if (const auto location = backend != nullptr ? locationOf(*backend, checked.value) : std::nullopt) {
    const std::lock_guard lock(mutex_);
    declared_[call.address] = *location;
  }
  return checked;
}

Result<Diff> SafeNodePool::diff(const EngineCall& call, const Stored& stored, const Json& inputs) {
  SNP_LET(record, PoolRecord::open(backends_, stored.state));
  // Problems do not count: a refresh passes drift as the inputs, and must not fail for it.
  const Json wanted = checkPoolInputs(backends_, inputs, call.logicalName).value;
  Diff result{poolChanges(backends_, record.inputs, wanted)};
  ignoreFormerDefault(record.inputs, record.acceptsDowntime, result.changes);
  // An empty value is no change of the inputs, but it drops a carried setting.
  const Json carried = unnamedAmong(*record.backend, record.carried, record.applied);
  result.unfinished = unnamedAmong(*record.backend, carried, wanted) != carried;
  if (!result.changes.empty() || result.unfinished) return result;
  // A held rollout is unfinished on purpose.
  result.unfinished = (!record.hasBeenHeld() && findsUnfinishedWork(call, record, stored.id)) ||
                      findsDueWork(call, record, stored.id);
  if (!result.unfinished)
    SNP_TRY(writePlanFile(call, "Pool",
                          record.hasBeenHeld() ? "No change. Its rollout stays held." : "No change.", {}));
  return result;
}

Result<Json> SafeNodePool::preview(const EngineCall& call, const std::optional<Stored>& stored,
                                   const Json& inputs) {
  SNP_LET(step, transition(call, stored, inputs));
  const Json& given = member(step.to.inputs, "name");
  const std::string name = given.is_string() ? given.get<std::string>() : call.logicalName;
  SNP_LET(forecast, previewable(step.to.inputs, !stored)
                        ? askPreview(call, step)
                        : guessPreview(backends_, step.from, step.to.inputs, name));
  SNP_TRY(announce(forecast, name, call));
  forecast.poolChanges = forecast.poolChanges || !stored;
  forecast.nodesChange = forecast.nodesChange || step.to.hasBeenHeld();
  step.to.forgetOutputs(forecast);
  return step.to.stored();
}

Outcome SafeNodePool::create(const EngineCall& call, const Json& inputs) {
  noteSteering(call, checkPoolInputs(backends_, inputs, call.logicalName).value);
  Outcome outcome = flatten(apply(call, std::nullopt, inputs));
  const std::lock_guard lock(mutex_);
  if (const auto declared = declared_.extract(call.address); declared && outcome.error) {
    // The old pool may still be all that the workloads have.
    failedCreates_.insert(declared.mapped());
  }

  return outcome;
}

Outcome SafeNodePool::update(const EngineCall& call, const Stored& stored, const Json& inputs) {
  return flatten(apply(call, stored, inputs));
}

Result<std::optional<Reading>> SafeNodePool::read(const EngineCall& call, const Stored& stored) {
  if (stored.state.empty()) return import(call, stored.id);
  SNP_LET(record, PoolRecord::open(backends_, stored.state));
  SNP_LET(cloud, connect(call, record));
  SNP_LET(report,
          operations_.readPools(clientsOf(call, record, *cloud), requestOf(call, stored.id, record, record)));
  if (!report) return std::nullopt;

  const Json before = record.inputs;
  record.takeOutputs(*report, report->pool.size == 0);
  record.mustRoll = call.previewsBind && mustRoll(*cloud, report->pool.id);
  // Halfway between two specs, what differs is our own doing.
  if (!report->unfinished && !record.hasBeenHeld()) record.takeDrift(*report);
  if (record.hasBeenHeld()) record.outputs["held"] = report->held;
  Reading reading{{stored.id, record.stored()}};
  if (report->newPoolIsGone) {
    reading.unfinished = fmt::format(
        R"(The new pool of the held rollout of "{}" has been deleted. Apply now, which opens the old nodes again.)",
        report->pool.name);
    call.context.reporter.warn(reading.unfinished);
  }
  if (record.hasBeenHeld()) return reading;
  if (record.inputs != before) reading.inputs = record.inputs;
  if (report->labelsLost) {
    reading.unfinished = lostLabelsText(report->pool.name);
  } else if (report->unfinished && record.adopted) {
    reading.unfinished = adoptedText(report->pool.name);
  } else if (report->unfinished) {
    reading.unfinished = fmt::format(
        R"(A change to pool "{}" is unfinished. The next update finishes it, or undoes it if the inputs were put back.)",
        report->pool.name);
  }
  return reading;
}

Result<> SafeNodePool::remove(const EngineCall& call, const Stored& stored) {
  SNP_LET(record, PoolRecord::open(backends_, stored.state));
  SNP_LET(cloud, connect(call, record));
  const DeleteOptions options{.onDelete = onDeleteOf(record.inputs).value_or(OnDelete::drain),
                              .replacement = call.replacement || stillDeclared(call, record)};
  PoolRequest request = requestOf(call, stored.id, record, record);
  steerAsSuccessor(call, request.settings);
  return operations_.deletePools(clientsOf(call, record, *cloud), request, options);
}

Result<SafeNodePool::Transition> SafeNodePool::transition(const EngineCall& call,
                                                          const std::optional<Stored>& stored,
                                                          const Json& inputs) const {
  const Checked checked = checkPoolInputs(backends_, inputs, call.logicalName);
  if (!checked.problems.empty()) return fail(errorOf(checked.problems));
  Transition step{.lineage = stored ? stored->id : randomId()};
  if (stored) {
    SNP_LET(record, PoolRecord::open(backends_, stored->state));
    for (const auto& change : poolChanges(backends_, record.inputs, checked.value)) {
      if (!change.replaces) continue;
      return fail(ErrorKind::invalid, "{}: a pool cannot move to another cluster. Replace the resource",
                  change.path());
    }
    step.from = step.to = record;
  }
  step.to.backend = backendOf(backends_, checked.value);
  step.to.inputs = step.to.applied = checked.value;
  step.to.logicalName = call.logicalName;
  step.to.acceptsDowntime = acceptsDowntime(checked.value);

  if (step.to.backend != nullptr)
    step.to.carried = unnamedAmong(*step.to.backend, step.to.carried, checked.value);
  return step;
}

Result<PoolPreview> SafeNodePool::askPreview(const EngineCall& call, Transition& step) {
  EngineCall brief = call;
  brief.context.impatient = true;
  SNP_LET(carriedLine, step.from ? "" : carryFromAdopted(brief, step.to));
  SNP_LET(cloud, connect(brief, step.to));
  const auto& ask = step.from ? operations_.previewUpdate : operations_.previewCreate;
  const Clients clients = clientsOf(brief, step.to, *cloud);
  PoolRequest request = requestOf(call, step.lineage, step.from, step.to);
  SNP_LET(forecast, ask(clients, request));
  forecast.summary += carriedLine;
  SNP_TRY(noteTurns(call, *cloud, request, forecast));
  if (!call.previewsBind || !step.from || request.settings.strategy != Strategy::automatic) return forecast;

  // All that the second preview has of the first is the refreshed state. So the choice to roll is kept
  // if the state gives its cause, and the ids stay open if the cause is a limit, which may lift meanwhile.
  if (step.from->mustRoll && forecast.change == ChangeKind::blueGreen) {
    request.settings.strategy = Strategy::rolling;
    return ask(clients, request);
  }
  if (!step.from->mustRoll && forecast.change == ChangeKind::rolling && !mustRoll(*cloud, request.poolId)) {
    forecast.poolChanges = true;
  }
  return forecast;
}

Result<Outcome> SafeNodePool::apply(const EngineCall& call, const std::optional<Stored>& stored,
                                    const Json& inputs) const {
  if (containsUnknown(inputs)) return fail(ErrorKind::invalid, "Cannot apply inputs that are not known yet");
  SNP_LET(step, transition(call, stored, inputs));
  if (!step.from) SNP_TRY(carryFromAdopted(call, step.to));
  SNP_LET(cloud, connect(call, step.to));
  // Asked first, since a run that was cancelled can ask nothing more.
  SNP_LET(account, cloud->account());

  const auto& run = step.from ? operations_.updatePool : operations_.createPool;
  PoolRequest request = requestOf(call, step.lineage, step.from, step.to);
  request.account = account;
  const bool poolPromised = member(call.previewed, "poolId").is_string();
  if (poolPromised && request.settings.strategy == Strategy::automatic) {
    request.settings.strategy = Strategy::rolling;
  }
  const PoolOutcome outcome = run(clientsOf(call, step.to, *cloud), request);
  if (!outcome.report) {
    return fail(outcome.error.value_or(Error{ErrorKind::failed, "The run ended with no pool to report"}));
  }
  // After a failure the old inputs are still the last that were applied.
  PoolRecord& record = outcome.error && step.from ? *step.from : step.to;
  record.takeOutputs(*outcome.report, !outcome.error);
  record.outputs["held"] = outcome.report->held;
  if (step.from && !outcome.error) record.noteHold(outcome.report->held, *step.from);
  if (!account.empty()) record.account = account;
  if (!outcome.error && !outcome.report->pool.marks.lineage.empty()) record.labelled = true;
  return Outcome{Stored{step.lineage, record.stored()}, outcome.error};
}

Result<std::optional<Reading>> SafeNodePool::import(const EngineCall& call, const std::string& id) const {
  std::vector<std::string> forms;
  for (const Backend* backend : backends_) {
    const Json& form = Shape::ofInputs(poolToken).rule(backend->key(), "importId");
    forms.push_back(fmt::format("\n  {}: {}", backend->key(), JsonView(form).text()));
    const auto parsed = backend->parseImportId(id);
    if (!parsed) continue;
    const auto target = backend->locate(*parsed, call.config, call.context);
    if (failedWith(target, ErrorKind::notFound)) return std::nullopt;
    if (!target) return fail(target.error());
    PoolRecord record{.backend = backend,
                      .inputs = inputsOf(*backend, target->location, {}),
                      .logicalName = call.logicalName};
    SNP_LET(cloud, connect(call, record));
    SNP_LET(account, cloud->account());
    PoolRequest request;
    request.owner = shortHash(call.address);
    request.poolId = target->poolId;
    request.backend = backend->key();
    request.location = target->location;
    SNP_LET(report, operations_.readPools(clientsOf(call, record, *cloud), request));
    if (!report) return std::nullopt;

    record.inputs = record.applied = inputsOf(*backend, target->location, report->pool);
    record.account = account;
    record.carried = machineSettingsIn(*backend, record.inputs);
    record.takeOutputs(*report, true);
    const std::string& lineage = report->pool.marks.lineage;
    return Reading{{lineage.empty() ? randomId() : lineage, record.stored()},
                   std::optional<Json>(std::in_place, record.inputs)};
  }
  return fail(ErrorKind::invalid, R"(Cannot import "{}". An id has one of these forms:{})", id,
              join(forms, ""));
}

bool SafeNodePool::findsUnfinishedWork(const EngineCall& call, const PoolRecord& record,
                                       const std::string& lineage) const {
  const EngineCall brief = forDiff(call);
  const auto unfinished = connect(brief, record).and_then([&](const std::unique_ptr<Cloud>& cloud) {
    return operations_.findUnfinishedWork(*cloud, requestOf(call, lineage, record, record));
  });
  const std::string& name = JsonView(record.inputs)["name"].text();
  if (!unfinished) {
    call.context.reporter.warn(fmt::format(R"(Could not ask whether pool "{}" has an unfinished rollout: {})",
                                           name, unfinished.error().message));
  } else if (*unfinished == UnfinishedWork::lostLabels) {
    call.context.reporter.info(lostLabelsText(name));
  } else if (*unfinished == UnfinishedWork::change && record.adopted) {
    call.context.reporter.info(adoptedText(name));
  } else if (*unfinished == UnfinishedWork::change) {
    call.context.reporter.info(fmt::format(R"(An earlier run left a change to pool "{}" unfinished.)", name));
  }
  return unfinished.value_or(UnfinishedWork::none) != UnfinishedWork::none;
}

bool SafeNodePool::findsDueWork(const EngineCall& call, const PoolRecord& record,
                                const std::string& lineage) const {
  const PoolRequest request = requestOf(call, lineage, record, record);
  if (!record.hasBeenHeld() && !request.spec.expiry.isSet()) return false;
  const EngineCall brief = forDiff(call);
  const auto due = connect(brief, record).and_then([&](const std::unique_ptr<Cloud>& cloud) {
    return operations_.findDueWork(clientsOf(brief, record, *cloud), request);
  });
  Reporter& reporter = call.context.reporter;
  if (!due) {
    reporter.warn(fmt::format(R"(Could not ask whether pool "{}" has nodes to replace now: {})",
                              request.spec.name, due.error().message));
    return false;
  }
  if (due->hold) reporter.info(*due->hold);
  return !due->hold && (record.hasBeenHeld() || !due->expiredNodes.empty());
}

Clients SafeNodePool::clientsOf(const EngineCall& call, const PoolRecord& record, Cloud& cloud) const {
  KubeconfigSource source{.text = JsonView(record.inputs)["kubeconfig"].text()};
  if (source.text.empty()) source.mint = [&cloud] { return cloud.mintKubeconfig(); };
  return {call.context, cloud,
          [this, source, context = call.context] { return operations_.connectCluster(source, context); },
          !source.text.empty()};
}

Result<> SafeNodePool::noteTurns(const EngineCall& call, Cloud& cloud, const PoolRequest& request,
                                 PoolPreview& preview) {
  const bool givesThemBack = preview.change == ChangeKind::blueGreen || preview.change == ChangeKind::rolling;
  if (!givesThemBack || preview.extraMachines == 0 || blocks(preview.findings)) return {};
  std::vector<std::string> others;
  int machines = 0;
  {
    const std::lock_guard lock(mutex_);
    extraMachines_[request.location][call.logicalName] = preview.extraMachines;
    for (const auto& [name, extra] : extraMachines_[request.location]) {
      machines += extra;
      if (name != call.logicalName) others.push_back(fmt::format(R"(pool "{}")", name));
    }
  }
  if (others.empty() || std::ranges::count(preview.findings, codes::takesTurns, &Finding::code) > 0)
    return {};
  SNP_LET(findings, cloud.check(request.spec, {0, machines}));
  if (exceedsQuota(findings)) preview.findings.push_back(takesTurnsWith(request.spec.name, others));
  return {};
}

void SafeNodePool::noteSteering(const EngineCall& call, const Json& inputs) {
  const Json& rollout = member(inputs, "rollout");
  if (containsUnknown(rollout)) return;
  const std::lock_guard lock(mutex_);
  steering_[call.address] = settingsOf(rollout);
}

void SafeNodePool::steerAsSuccessor(const EngineCall& call, RolloutSettings& settings) {
  const std::lock_guard lock(mutex_);
  const auto successor = steering_.find(call.address);
  if (successor == steering_.end()) return;
  settings.checks = successor->second.checks;
  settings.window = successor->second.window;
  settings.steps = successor->second.steps;
}

bool SafeNodePool::stillDeclared(const EngineCall& call, const PoolRecord& record) {
  const std::lock_guard lock(mutex_);
  const Labels location = locationOf(*record.backend, record.inputs).value_or(Labels{});
  const auto found = declared_.find(call.address);
  return failedCreates_.contains(location) || (found != declared_.end() && found->second == location);
}

}  // namespace snp
