#include "rollout/steps/drainer.h"

#include <algorithm>

#include "base/text.h"
#include "rollout/steering/hooks.h"
#include "rollout/steps/executor.h"

namespace snp {
namespace {

// The cloud sends no events, so it is asked now and then. The answer grows with the number of nodes.
Duration drainUpdateInterval(const Snapshot& snapshot) {
  return std::max<Duration>(500ms, 2ms * std::ssize(snapshot.nodes));
}

bool patchesNode(const Action& action) {
  return std::holds_alternative<NodePatch>(action);
}

}  // namespace

Drainer::Drainer(Run& run, Drain drain, DrainUpdate update)
    : run_(run),
      drain_(std::move(drain)),
      update_(std::move(update)),
      mover_(run.snapshot(), run.settings(), run.lineage()),
      verifier_(run, mover_),
      shortfalls_(run.journal().log()),
      canBeHeld_(!drain_.goingBack),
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
  return runHook(runAfterNode);
}

Result<> Drainer::verify() {
  verifying_ = true;
  SNP_TRY(runUntil(&Step::done));
  // For nodes that have joined since the pods moved.
  return runHook(runAfterNode);
}

Result<std::optional<DrainReport>> Drainer::verifyAfresh() {
  // The cluster is listed last, since a pod lands sooner than a machine boots.
  SNP_TRY(updateDrain(true));
  SNP_TRY(run_.steering().poll(true));
  SNP_TRY(run_.loadEverything());
  SNP_LET(step, decide());
  if (step.done()) return verifier_.report(drain_);
  SNP_TRY(judgeProgress(step));
  SNP_TRY(execute(run_, mover_, shortfalls_, step.actions));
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
  // The caller may have changed the pools since the last step.
  drainUpdatedAt_.reset();
  for (Duration patience = 0s;;) {
    SNP_TRY(run_.observe(patience));
    if (!run_.cluster().current()) {
      verifier_.lostSight();
      run_.show("the cluster does not answer", nullptr);
      patience = 500ms;
      continue;
    }
    SNP_LET(step, decide());
    if (step.done() && reached(step)) return {};
    SNP_TRY(judgeProgress(step));
    SNP_TRY(execute(run_, mover_, shortfalls_, step.actions));
    if (reached(step)) return {};
    // Unlike the mover, the gates weigh every node.
    const Duration rest = verifying_ && step.remaining == 0 ? run_.restAfterWholeCluster() : 0s;
    patience = (step.actions.empty() ? step.lookAgainIn : 10ms) - rest;
  }
}

Result<> Drainer::updateDrain(bool afresh) {
  if (!routingIsRead_) {
    SNP_LET(routing, run_.cluster().routing());
    drain_.routing = std::move(routing);
    routingIsRead_ = true;
  }
  SNP_TRY(update_(drain_, afresh));
  SNP_TRY(runHook(runBeforeNode));
  drainUpdatedAt_ = run_.clock().now();
  mover_.setDrain(drain_);
  return {};
}

Result<> Drainer::runHook(Result<> (*hook)(Run&, const Names&)) {
  if (drain_.goingBack) return {};
  const Instant start = run_.clock().now();
  SNP_TRY(hook(run_, drain_.leaving));
  // A hook has a limit of its own.
  progressAt_ += run_.clock().now() - start;
  return {};
}

Result<Step> Drainer::decide() {
  const bool soakBegins = std::exchange(drain_.soaking, verifier_.soakHasBegun()) != verifier_.soakHasBegun();
  const bool isDue =
      !drainUpdatedAt_ || run_.clock().now() - *drainUpdatedAt_ >= drainUpdateInterval(run_.snapshot());
  const Changes& changes = run_.cluster().changes();
  if (isDue || soakBegins || changes.includeNodes() || (drain_.onlyPods && !changes.pods.empty()))
    SNP_TRY(updateDrain(false));
  Steering& steering = run_.steering();
  const bool paused = canBeHeld_ && steering.stopsMoves();
  if (std::exchange(drain_.paused, paused) != paused) mover_.setDrain(drain_);
  Step step = mover_.next(run_.cluster().takeChanges(), run_.clock().now(), run_.clock().wallNow());
  shortfalls_.noteRecoveries(mover_.workloads(), run_.clock().wallNow());
  if (paused && !step.failure) {
    SNP_LET(obstacle, steering.obstacle(step.actions.empty() && !step.moving));
    if (obstacle) step.waits.insert(step.waits.begin(), std::move(*obstacle));
  }
  if (!verifying_) {
    verifier_.checkHealth(drain_, step);
    return step;
  }
  SNP_TRY(verifier_.checkAll(drain_, step));
  const auto soakEnd = verifier_.soakEnd();
  if (auto wait = step.done() && canBeHeld_ && soakEnd ? steering.awaitReadingsSince(*soakEnd) : std::nullopt)
    step.waits.push_back(std::move(*wait));
  return step;
}

Result<> Drainer::judgeProgress(const Step& step) {
  if (step.failure) return fail(*step.failure);
  const Instant now = run_.clock().now();
  mostRemaining_ = std::max(mostRemaining_, step.remaining);
  if (!fewestRemaining_ || step.remaining < *fewestRemaining_) {
    fewestRemaining_ = step.remaining;
    progressAt_ = now;
  }
  if (obstacle_) obstacle_->elapsed = now - obstacleSince_;
  const Wait* wait = !step.waits.empty()        ? &step.waits.front()
                     : step.done() && obstacle_ ? &*obstacle_
                                                : nullptr;
  if (now - std::max(progressAt_, verifier_.plannedEnd()) >= run_.settings().timeout) {
    const auto advised = std::ranges::find_if(step.waits, [](const Wait& w) { return !w.wayOn.empty(); });
    if (advised != step.waits.end()) wait = &*advised;
    const std::string stuckPod =
        step.remaining > 0 ? fmt::format(": {} has yet to move.", step.nextToLeave) : ".";
    return fail(ErrorKind::blocked, "no progress for {} (rollout.timeout){}",
                formatDuration(run_.settings().timeout),
                wait != nullptr ? ": " + wait->error().message : stuckPod);
  }
  const int moved = mostRemaining_ - step.remaining;
  run_.journal().progress(moved, mostRemaining_);
  run_.show(fmt::format("{} of {} moved", moved, counted(mostRemaining_, "pod")), wait);
  return {};
}

}  // namespace snp
