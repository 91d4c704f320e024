#include "rollout/drain/drainer.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"

namespace snp {
namespace {

constexpr Duration longestBlindness = 5min;
// For giving pods back. Whoever has cancelled a run is waiting for its end.
constexpr Duration patienceInAHurry = 20s;
constexpr Duration longestPatience = 3min;

// The cloud sends no events, so its last answer is looked at now and then. That takes longer with more nodes.
Duration drainUpdateInterval(const Snapshot& snapshot) {
  return std::max<Duration>(500ms, 2ms * std::ssize(snapshot.nodes));
}

bool patchesNode(const Action& action) {
  return std::holds_alternative<NodePatch>(action);
}

Duration patienceToGiveBack(const Run& run) {
  return run.isCutShort() ? patienceInAHurry
                          : std::clamp(run.settings().readyTimeout, patienceInAHurry, longestPatience);
}

// One wait is named by the error already.
Error withAllWaits(Error error, const Progress& progress) {
  const bool hasSeveral =
      progress.causes.size() > 1 || (!progress.causes.empty() && progress.causes.front().waits > 1);
  const auto lines = hasSeveral ? progress.lines() : Progress{progress.pods}.lines();
  if (!lines.empty()) error.message += "\n" + join(lines, "\n");
  return error;
}

}  // namespace

Drainer::Drainer(Run& run, Drain drain, DrainUpdate update)
    : run_(run),
      drain_(std::move(drain)),
      update_(std::move(update)),
      mover_(run.snapshot(), run.settings(), run.lineage()),
      verifier_(run, mover_),
      shortfalls_(run.journal().log()),
      executor_(run, mover_, verifier_.daemons(), shortfalls_),
      beforeNode_(run, NodeHook::When::beforeNode),
      afterNode_(run, NodeHook::When::afterNode),
      canBeHeld_(!drain_.goingBack && !drain_.givingBack),
      progressAt_(run.clock().now()) {
  drain_.lineage = run.lineage();
  drain_.self = findSelf(run.snapshot());
}

Result<> Drainer::cordon() {
  if (canBeHeld_) SNP_TRY(run_.awaitGoAhead());
  return runUntil([](const Step& step) { return std::ranges::none_of(step.actions, patchesNode); });
}

Result<> Drainer::movePods() {
  run_.steering().notePodsMove();
  SNP_TRY(runUntil(&Step::done));
  return runHook(afterNode_);
}

Result<> Drainer::verify() {
  verifying_ = true;
  SNP_TRY(runUntil(&Step::done));
  // For nodes that have joined since the pods moved.
  return runHook(afterNode_);
}

Result<> Drainer::verifyForRemoval() {
  verifier_.noteRemovalIsNext();
  return verify();
}

Result<std::optional<DrainReport>> Drainer::verifyAfresh() {
  // The cluster is listed last, since a pod lands sooner than a machine boots.
  SNP_TRY(updateDrain(true));
  SNP_TRY(run_.steering().poll(true));
  SNP_TRY(run_.loadEverything());
  SNP_TRY(updateDrain(false));
  SNP_LET(step, decide(true));
  if (step.done()) return verifier_.report(drain_);
  // Its actions are left to the loop, which decides on them again.
  SNP_TRY(judgeProgress(step));
  return std::nullopt;
}

Result<> Drainer::waitFor(const Wait& obstacle, Duration duration) {
  const Instant start = run_.clock().now();
  if (!obstacle_ || obstacle_->text != obstacle.text) obstacleSince_ = start;
  obstacle_ = obstacle;
  obstacle_->elapsed = start - obstacleSince_;
  if (obstacle_->expired()) return fail(obstacle_->error());
  return runUntil([&](const Step&) { return run_.clock().now() - start >= duration; });
}

void Drainer::noteProgress() {
  progressAt_ = run_.clock().now();
  obstacle_.reset();
}

Result<> Drainer::runUntil(const std::function<bool(const Step&)>& reached) {
  if (!std::exchange(isPrepared_, true)) SNP_TRY(prepare());
  // The caller may have changed the pools since the last step.
  drainUpdatedAt_.reset();
  for (Duration patience = 0s;;) {
    SNP_LET(look, run_.look(patience));
    if (look && isUpdateDue()) SNP_TRY(updateDrain(false));
    if (!look || !look->isFresh()) {
      SNP_TRY(noteNoLook());
      patience = look ? 0ms : 500ms;
      continue;
    }
    blindSince_.reset();
    SNP_LET(step, decide(false));
    if (step.done() && reached(step)) return {};
    SNP_TRY(judgeProgress(step));
    SNP_TRY(executor_.execute(*look, step.actions));
    if (reached(step)) return {};
    // Unlike the mover, the gates weigh every node.
    const Duration rest = verifying_ && step.remaining() == 0 ? run_.restAfterWholeCluster() : 0s;
    patience = (step.actions.empty() ? step.lookAgainIn : 10ms) - rest;
  }
}

// The slow calls that have to end before the first decision.
Result<> Drainer::prepare() {
  SNP_LET(routing, run_.cluster().routing());
  drain_.routing = std::move(routing);
  if (drain_.givingBack) return {};
  SNP_TRY(update_(drain_, false));
  if (canBeHeld_ && run_.settings().runFor) resumeProgress();
  return runHook(beforeNode_);
}

void Drainer::resumeProgress() {
  const std::string nodes = shortHash(join({drain_.leaving.begin(), drain_.leaving.end()}, " "));
  const WallTime now = run_.clock().wallNow();
  DrainProgress& stored = run_.journal().change().drain;
  if (stored.nodes != nodes) stored = {nodes, now};
  drain_.age = std::max<Duration>(now - stored.beganAt, 0s);
  verifier_.keepSoakIn(stored);
}

Result<> Drainer::noteNoLook() {
  const Instant now = run_.clock().now();
  if (!run_.cluster().current()) verifier_.lostSight();
  blindSince_ = blindSince_.value_or(now);
  const Wait wait{"an up-to-date view of the cluster", "Check the API server, and the way to it.",
                  now - *blindSince_, drain_.givingBack ? patienceToGiveBack(run_) : longestBlindness,
                  ErrorKind::unavailable};
  if (wait.expired()) return fail(wait.error());
  run_.show(run_.cluster().current() ? "the cluster's watches lag" : "the cluster does not answer", nullptr);
  return {};
}

bool Drainer::isUpdateDue() const {
  const Changes& changes = run_.cluster().changes();
  return !drainUpdatedAt_ || run_.clock().now() - *drainUpdatedAt_ >= drainUpdateInterval(run_.snapshot()) ||
         changes.includeNodes() || (drain_.onlyPods && !changes.pods.empty());
}

Result<> Drainer::updateDrain(bool afresh) {
  if (drain_.givingBack) {
    drain_.patience = patienceToGiveBack(run_);
  } else {
    SNP_TRY(update_(drain_, afresh));
  }
  if (!drain_.goingBack) {
    SNP_LET(pending, beforeNode_.poll(drain_.leaving));
    awaitingHook_ = std::move(pending);
  }
  for (const auto& name : awaitingHook_) drain_.leaving.erase(name);
  drainUpdatedAt_ = run_.clock().now();
  mover_.setDrain(drain_);
  return {};
}

Result<> Drainer::runHook(NodeHook& hook) {
  if (drain_.goingBack) return {};
  const Instant start = run_.clock().now();
  SNP_TRY(hook.runFor(drain_.leaving));
  // A hook has a limit of its own.
  progressAt_ += run_.clock().now() - start;
  return {};
}

Result<Step> Drainer::decide(bool afresh) {
  Steering& steering = run_.steering();
  const auto plannedSoakEnd = verifier_.soakEnd();
  steering.noteSoaked(plannedSoakEnd && run_.clock().now() >= *plannedSoakEnd);
  const std::tuple present(canBeHeld_ && steering.stopsMoves(), verifier_.soakHasBegun(),
                           run_.journal().proxiesLagUntil());
  if (auto known = std::tie(drain_.paused, drain_.soaking, drain_.proxiesLagUntil); known != present) {
    known = present;
    mover_.setDrain(drain_);
  }
  Step step = mover_.next(run_.cluster().takeChanges(), run_.clock().now(), run_.clock().wallNow());
  if (drain_.givingBack) return step;
  shortfalls_.noteRecoveries(mover_.workloads(), run_.clock().wallNow());
  if (!awaitingHook_.empty()) step.waits.push_back(beforeNode_.wait());
  if (drain_.paused && !step.failure) {
    auto obstacle = steering.obstacle(step.actions.empty() && !step.moving);
    if (!obstacle && !step.waits.empty())
      obstacle.error().message += " while it waits for " + step.waits.front().text;
    if (!obstacle) return fail(obstacle.error());
    if (*obstacle) step.waits.insert(step.waits.begin(), std::move(**obstacle));
  }
  if (!verifying_) {
    verifier_.checkHealth(drain_, step);
    return step;
  }
  SNP_TRY(verifier_.checkAll(drain_, step, afresh));
  const auto soakEnd = verifier_.soakEnd();
  if (auto wait = step.done() && canBeHeld_ && soakEnd ? steering.awaitReadingsSince(*soakEnd) : std::nullopt)
    step.waits.push_back(std::move(*wait));
  return step;
}

Result<> Drainer::judgeProgress(const Step& step) {
  const Instant now = run_.clock().now();
  const int remaining = step.remaining();
  const Wait* wait = step.waits.empty() ? nullptr : &step.waits.front();
  if (drain_.givingBack) {
    run_.show(fmt::format("giving {} back", counted(remaining, "pod")), wait);
    return {};
  }
  mostRemaining_ = std::max(mostRemaining_, remaining);
  PodCounts pods = step.pods;
  pods[PodState::gone] = mostRemaining_ - remaining;
  Progress progress = Progress::of(pods, step.waits);
  // The waits tell nothing more about new nodes that have failed.
  if (step.failure)
    return fail(step.failure->kind == ErrorKind::blocked ? withAllWaits(*step.failure, progress)
                                                         : *step.failure);

  if (remaining < fewestRemaining_.value_or(remaining + 1) || !awaitingHook_.empty()) progressAt_ = now;
  fewestRemaining_ = std::min(remaining, fewestRemaining_.value_or(remaining));
  if (obstacle_) obstacle_->elapsed = now - obstacleSince_;
  if (step.done() && obstacle_) wait = &*obstacle_;
  const Instant plannedEnd = std::max(verifier_.plannedEnd(), drain_.proxiesLagUntil.value_or(Instant()));
  if (now - std::max(progressAt_, plannedEnd) >= run_.settings().timeout) {
    const auto advised = std::ranges::find_if(step.waits, [](const Wait& w) { return !w.wayOn.empty(); });
    if (advised != step.waits.end()) wait = &*advised;
    const std::string stuckPod = remaining > 0 ? fmt::format(": {} has yet to move.", step.nextToLeave) : ".";
    const std::string message =
        fmt::format("no progress for {} (rollout.timeout){}", formatDuration(run_.settings().timeout),
                    wait != nullptr ? ": " + wait->error().message : stuckPod);
    return fail(withAllWaits({ErrorKind::blocked, message}, progress));
  }
  const int moved = pods[PodState::gone];
  run_.journal().progress(moved, mostRemaining_, progress);
  run_.show(fmt::format("{} of {} moved", moved, counted(mostRemaining_, "pod")), wait, progress);
  return {};
}

}  // namespace snp
