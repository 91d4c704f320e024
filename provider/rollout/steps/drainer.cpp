#include "rollout/steps/drainer.h"

#include <algorithm>

#include "base/text.h"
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
      progressAt_(run.clock().now()) {
  drain_.lineage = run.lineage();
  drain_.self = findSelf(run.snapshot());
}

Result<> Drainer::cordon() {
  return runUntil([](const Step& step) { return std::ranges::none_of(step.actions, patchesNode); });
}

Result<> Drainer::movePods() {
  return runUntil(&Step::done);
}

Result<> Drainer::verify() {
  verifying_ = true;
  return runUntil(&Step::done);
}

Result<std::optional<DrainReport>> Drainer::verifyAfresh() {
  // The cluster is listed last, since a pod lands sooner than a machine boots.
  SNP_TRY(updateDrain(true));
  SNP_TRY(run_.loadEverything());
  SNP_LET(step, decide());
  if (step.done()) return verifier_.report(drain_);
  SNP_TRY(judgeProgress(step));
  SNP_TRY(execute(run_, mover_, step.actions));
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
    SNP_TRY(execute(run_, mover_, step.actions));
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
  drainUpdatedAt_ = run_.clock().now();
  mover_.setDrain(drain_);
  return {};
}

Result<Step> Drainer::decide() {
  const bool soakBegins = std::exchange(drain_.soaking, verifier_.soakHasBegun()) != verifier_.soakHasBegun();
  const bool isDue =
      !drainUpdatedAt_ || run_.clock().now() - *drainUpdatedAt_ >= drainUpdateInterval(run_.snapshot());
  const Changes& changes = run_.cluster().changes();
  if (isDue || soakBegins || changes.includeNodes() || (drain_.onlyPods && !changes.pods.empty()))
    SNP_TRY(updateDrain(false));
  Step step = mover_.next(run_.cluster().takeChanges(), run_.clock().now(), run_.clock().wallNow());
  if (verifying_) {
    SNP_TRY(verifier_.checkAll(drain_, step));
  } else {
    verifier_.checkHealth(drain_, step);
  }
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

Result<> emptyNodes(Run& run, Drain drain, const DrainUpdate& update) {
  Drainer drainer(run, std::move(drain), update);
  SNP_TRY(drainer.cordon());
  SNP_TRY(drainer.movePods());
  while (true) {
    SNP_TRY(drainer.verify());
    SNP_LET(report, drainer.verifyAfresh());
    if (report) return run.mayGoOn();
  }
}

}  // namespace snp
