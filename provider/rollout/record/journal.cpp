#include "rollout/record/journal.h"

#include "plan/other_rollouts.h"
#include "plan/traffic/endpoints.h"
#include "rollout/record/availability.h"

namespace snp {
namespace {

// A ConfigMap holds 1 MiB.
constexpr size_t mostRuns = 10;
constexpr size_t mostPhases = 200;
constexpr size_t longestMessage = 2000;
constexpr Duration activityInterval = 5s;
constexpr Duration newsInterval = 500ms;

const char* nameOf(Ending ending) {
  if (ending == Ending::finished) return "Finished";
  if (ending == Ending::held) return "Held";
  return ending == Ending::stopped ? "Stopped" : "RolledBack";
}

}  // namespace

Result<> Journal::begin(const Record& identity, const std::string& purpose) {
  document_.name = objectNameOf(identity.lineage);
  record_ = identity;
  SNP_LET(stored, cluster_.readDocument(document_.name));
  if (stored) {
    document_ = *stored;
    noteStored(stored);
    auto earlier = decodeRecord(document_);
    if (failedWith(earlier, ErrorKind::blocked)) return fail(earlier.error());
    if (earlier) {
      record_.conditions = std::move(earlier->conditions);
      record_.history = std::move(earlier->history);
      record_.timeline = std::move(earlier->timeline);
      record_.pools = std::move(earlier->pools);
      record_.bootTime = earlier->bootTime;
      record_.change = std::move(earlier->change);
      if (record_.account.empty()) record_.account = earlier->account;
      if (record_.stack.empty()) record_.stack = earlier->stack;
      record_.log = std::move(earlier->log);
    }
    if (earlier && earlier->proxiesLagUntil > context_.clock.wallNow()) {
      // That run's clock may have been ahead of ours.
      const Duration left = std::min(*earlier->proxiesLagUntil - context_.clock.wallNow(), longestProxyLag());
      earlierProxyLag_ = context_.clock.now() + left;
    }
    if (earlier && earlier->applied) applied(*earlier->applied, earlier->poolId);
  }
  while (record_.history.size() >= mostRuns) {
    // The timeline needs its run's phases.
    const bool needed = record_.timeline && record_.timeline->startedAt == record_.history.front().startedAt;
    record_.history.erase(record_.history.begin() + (needed ? 1 : 0));
  }
  if (hasChange()) {
    ++record_.log.receipt.runs;
    if (record_.timeline && record_.timeline->startedAt >= record_.log.startedAt)
      recorder_.resume(*record_.timeline);
  }
  begunAt_ = context_.clock.now();
  record_.history.push_back(
      {.purpose = purpose, .startedAt = context_.clock.wallNow(), .marksRemovals = true});
  set("Progressing", true, "Started", purpose);
  if (!record_.conditions.contains("Available"))
    set("Available", record_.applied.has_value(), "Started", purpose);
  if (!record_.conditions.contains("Degraded")) set("Degraded", false, "AsExpected", "");
  return store();
}

void Journal::phase(const std::string& name, bool beginsStep) {
  auto& phases = record_.history.back().phases;
  if (phases.size() == mostPhases) phases.erase(phases.begin() + mostPhases / 2);
  phases.push_back({name, context_.clock.wallNow(), beginsStep});
  set("Progressing", true, "InProgress", name);
  sample();
  std::ignore = store();
}

void Journal::activity(const std::string& line) {
  if (context_.clock.now() - storedAt_ < activityInterval || record_.history.back().endedAt) return;
  set("Progressing", true, "InProgress", line.substr(0, longestMessage));
  storeInBackground();
}

void Journal::storeInBackground() {
  collect(call_.take());
  if (call_.isBusy()) return;
  call_.start(context_.clock,
              [&cluster = cluster_, document = encoded()]() -> Result<std::optional<Document>> {
                const auto written = cluster.writeDocument(document);
                // Someone may have added a request.
                return written ? std::optional(*written) : cluster.readDocument(document.name);
              });
}

void Journal::observe() {
  if (recorder_.isDue(context_.clock.now() - begunAt_)) sample();
  if (!hasChange() || !seesServices_ || !cluster_.current() || record_.history.back().endedAt) return;
  const WallTime now = context_.clock.wallNow();
  Receipt& receipt = record_.log.receipt;
  hasReceipt_ = true;
  hasNews_ |= services_.observe(cluster_.snapshot(), cluster_.changes(), now, receipt);
  receipt.observeAt(now);
  if (hasNews_ && context_.clock.now() - storedAt_ >= newsInterval) storeInBackground();
}

void Journal::noteExtraMachines(int count) {
  if (!hasChange()) return;
  record_.log.receipt.countUntil(context_.clock.wallNow());
  record_.log.receipt.extraMachines = count;
}

void Journal::progress(int podsMoved, int podsToMove, Progress details) {
  record_.progress = std::move(details);
  record_.podsMoved = podsMoved;
  record_.podsToMove = podsToMove;
}

std::optional<Instant> Journal::proxiesLagUntil() const {
  const auto outage = cluster_.lastOutage();
  return std::max(earlierProxyLag_, outage ? std::optional(proxiesWatchAgainBy(*outage)) : std::nullopt);
}

void Journal::sample() {
  if (keepsTimeline_ || record_.history.back().endedAt) return;
  recorder_.sample(cluster_.snapshot(), record_.lineage, startedAt(), context_.clock.now() - begunAt_);
}

void Journal::applied(const PoolSpec& spec, const std::string& poolId) {
  record_.applied = spec;
  record_.poolId = poolId;
}

void Journal::notePools(Table<PoolMarks> pools) {
  if (record_.history.back().endedAt || pools == record_.pools) return;
  record_.pools = std::move(pools);
  std::ignore = store();
}

Result<> Journal::end(Ending outcome, const std::string& message) {
  const bool finished = outcome == Ending::finished;
  collect(call_.await());
  sample();
  progress(0, 0);
  if (outcome != Ending::stopped && outcome != Ending::held) record_.pools.clear();
  endChange(outcome);
  RunEntry& run = record_.history.back();
  run.endedAt = context_.clock.wallNow();
  run.outcome = nameOf(outcome);
  run.message = message.substr(0, longestMessage);
  run.takesRequests = false;
  set("Progressing", false, run.outcome, run.message);
  const bool degraded = outcome == Ending::rolledBack || outcome == Ending::stopped;
  set("Degraded", degraded, degraded ? run.outcome : "AsExpected", degraded ? run.message : "");
  if (finished) set("Available", true, "AsExpected", "");
  record_.conditions["Available"] = availabilityOf(record_, cluster_.snapshot(), context_.clock.wallNow());
  return store();
}

void Journal::endChange(Ending outcome) {
  Change& ending = change();
  Receipt& receipt = record_.log.receipt;
  if (outcome == Ending::held || outcome == Ending::stopped) {
    if (hasChange()) receipt.countUntil(context_.clock.wallNow());
    if (outcome == Ending::held) ending.state = ChangeState::held;
    return;
  }
  if (hasChange()) receipt = receipt.closedAt(context_.clock.wallNow());
  receipt.extraMachines = 0;
  if (takeRequest() == Request::abort) ending.aborted = true;
  const bool wentBack = outcome != Ending::finished || isGoingBack();
  ending = {.target = ending.target,
            .decidedAt = ending.decidedAt,
            .state = wentBack ? ChangeState::undone : ChangeState::done,
            .aborted = ending.aborted,
            .rollbacks = ending.rollbacks};
  unstoredChange_.state = ending.state;
  // The program no longer asks for what was aborted, or has failed.
  if (outcome == Ending::finished && record_.change) {
    record_.change->aborted = false;
    record_.change->rollbacks = 0;
  }
}

void Journal::beginChange(const Target& target, Hold hold) {
  if (const auto request = takeRequest(); request && record_.change) record_.change->obey(*request);
  Change next = changeTowards(record_.change, target, hold, context_.clock.wallNow());
  if (!hasChange()) {
    record_.log = {.startedAt = startedAt(), .receipt = Receipt::startingAt(startedAt())};
    record_.log.receipt.runs = 1;
  }
  record_.change = std::move(next);
}

bool Journal::isGoingBack() const {
  const ChangeState state = hasChange() ? record_.change->state : unstoredChange_.state;
  return state == ChangeState::goingBack || state == ChangeState::undone;
}

void Journal::noteState(ChangeState state) {
  if (!isGoingBack()) change().state = state;
}

void Journal::noteTakesRequests(bool takesRequests) {
  record_.history.back().takesRequests = takesRequests;
  std::ignore = store();
}

void Journal::lookForRequest() {
  collect(call_.await());
  collect(cluster_.readDocument(document_.name));
}

void Journal::pollForRequest() {
  collect(call_.take());
  if (!call_.isBusy())
    call_.start(context_.clock,
                [&cluster = cluster_, name = document_.name] { return cluster.readDocument(name); });
}

void Journal::collect(const std::optional<Result<std::optional<Document>>>& call) {
  if (call && *call) noteStored(**call);
}

std::optional<Request> Journal::takeRequest() {
  collect(call_.take());
  if (waitingRequest_.empty()) return std::nullopt;
  takenRequest_ = std::exchange(waitingRequest_, "");
  return parseRequest(takenRequest_);
}

void Journal::noteStored(const std::optional<Document>& stored) {
  document_.resourceVersion = stored ? stored->resourceVersion : "";
  if (stored && valueOf(stored->data, requestKey) != takenRequest_)
    waitingRequest_ = valueOf(stored->data, requestKey);
}

Result<> Journal::erase() {
  collect(call_.await());
  return cluster_.deleteDocument(document_.name);
}

void Journal::set(const char* type, bool holds, std::string reason, std::string message) {
  const Condition* before = lookUp(record_.conditions, type);
  const WallTime since =
      before != nullptr && before->holds == holds ? before->since : context_.clock.wallNow();
  record_.conditions[type] = {holds, std::move(reason), std::move(message), since};
}

const Document& Journal::encoded() {
  storedAt_ = context_.clock.now();
  hasNews_ = false;
  if (recorder_.sawRollout() && !keepsTimeline_) {
    record_.timeline = recorder_.timeline();
    record_.history.back().timelineFrom = recorder_.offset();
  }
  record_.proxiesLagUntil.reset();
  if (const Duration lagLeft = proxiesLagUntil().value_or(storedAt_) - storedAt_; lagLeft > 0s)
    record_.proxiesLagUntil = std::chrono::ceil<std::chrono::seconds>(context_.clock.wallNow() + lagLeft);
  document_.data = encodeRecord(record_);
  if (!waitingRequest_.empty()) document_.data[requestKey] = waitingRequest_;
  return document_;
}

Result<> Journal::store() {
  collect(call_.await());
  auto written = cluster_.writeDocument(encoded());
  if (failedWith(written, ErrorKind::conflict) || failedWith(written, ErrorKind::notFound)) {
    SNP_LET(stored, cluster_.readDocument(document_.name));
    noteStored(stored);
    written = cluster_.writeDocument(encoded());
  }
  if (!written) return failWhile("cannot write the record", written.error());
  document_.resourceVersion = written->resourceVersion;
  return {};
}

}  // namespace snp
