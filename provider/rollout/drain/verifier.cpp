#include "rollout/drain/verifier.h"

#include <algorithm>
#include <iterator>

namespace snp {
namespace {

void obey(GateAnswer answer, Step& step) {
  using enum GateAnswer::Verdict;
  if (answer.verdict == wait) {
    const Wait& added = step.waits.emplace_back(std::move(answer.wait));
    if (added.limit) step.lookAgainIn = std::min(step.lookAgainIn, *added.limit - added.elapsed);
  } else if (answer.verdict != pass) {
    step.failure = {answer.verdict == unhealthy ? ErrorKind::unhealthy : ErrorKind::blocked,
                    std::move(answer.reason)};
  }
}

void append(Step more, Step& step) {
  std::ranges::move(more.actions, std::back_inserter(step.actions));
  std::ranges::move(more.waits, std::back_inserter(step.waits));
  if (!step.failure) step.failure = std::move(more.failure);
  step.lookAgainIn = std::min(step.lookAgainIn, more.lookAgainIn);
}

// A list of 5,000 Leases is several megabytes.
Duration heartbeatListInterval(const Snapshot& snapshot) {
  return std::clamp<Duration>(1ms * std::ssize(snapshot.nodes), 500ms, 5s);
}

}  // namespace

Verifier::Verifier(Run& run, const Mover& mover)
    : run_(run),
      mover_(mover),
      nodes_(mover.nodes()),
      workloads_(mover.workloads()),
      podHealth_(run.settings().readyTimeout),
      data_(run.snapshot(), run.settings()),
      deregistration_(run.settings()),
      daemons_(run.settings()) {}

Traffic Verifier::trafficOf(const Drain& drain) const {
  return {run_.snapshot(), mover_.namespaces(), drain.routing, drain.balancers, run_.settings()};
}

void Verifier::checkHealth(const Drain& drain, Step& step) {
  obey(podHealth_.check({run_.snapshot(), drain, nodes_, workloads_, step.reconsidered, run_.clock().now()}),
       step);
}

Result<> Verifier::checkAll(const Drain& drain, Step& step, bool afresh) {
  checkHealth(drain, step);
  // Those nodes stay, so nothing has to be proven for them.
  if (step.failure || drain.onlyPods) return {};
  if (step.remaining() > 0) {
    const std::string reason = step.nextToLeave + " has to leave an old node";
    if (soak_.startOver(reason)) sayWhyTheSoakStartsOver(reason);
  } else if (const auto& hiccup = podHealth_.hiccup(); hiccup && soak_.startOverForHiccup(*hiccup)) {
    sayWhyTheSoakStartsOver(*hiccup);
    mayExtendPlan_ = true;
  }
  // A workload that scales or deploys lets the soak run on. It must be whole when the soak begins and ends.
  const bool workloadsAreWhole = step.done();
  if (!workloadsAreWhole) daemons_.noteBreak();
  if (!soak_.running() && workloadsAreWhole) SNP_TRY(beginSoak(drain, step));
  noteSoaked();
  if (!soak_.running()) return {};
  if (run_.clock().now() >= soak_.end() && !workloads_.empty()) SNP_TRY(listHeartbeats(afresh));
  if (heartbeats_.isBusy()) step.lookAgainIn = std::min<Duration>(step.lookAgainIn, 100ms);
  if (!workloadsAreWhole) return {};

  const GateView view{run_.snapshot(), drain, nodes_, workloads_, step.reconsidered, run_.clock().now()};
  Step exclusion =
      deregistration_.exclude(view.snapshot, drain, trafficOf(drain), view.now, run_.clock().wallNow());
  GateAnswer soak = soak_.check(view);
  const bool soakIsOver = soak.verdict == GateAnswer::Verdict::pass;
  obey(std::move(soak), step);
  append(std::move(exclusion), step);
  if (soakIsOver) obey(liveness_.check(view), step);
  if (step.done()) obey(data_.check(view), step);
  if (step.done()) append(deregistration_.awaitVolumes(view.snapshot, drain), step);
  if (!removalIsNext_) return {};
  if (!step.done()) daemons_.noteBreak();
  if (step.done()) append(daemons_.next(view.snapshot, drain, view.now, run_.clock().wallNow()), step);
  if (step.done()) append(deregistration_.awaitHealthChecks(view.snapshot, drain), step);
  return {};
}

void Verifier::lostSight() {
  const std::string reason = "the cluster did not answer";
  if (soak_.startOver(reason)) sayWhyTheSoakStartsOver(reason);
  noteSoaked();
}

Duration Verifier::soakedEarlier() const {
  if (progress_ == nullptr || soakHasBegun_ || progress_->soaked == 0s) return 0s;
  const auto lapse = lapseSince(progress_->soakedUntil, workloads_, run_.clock().wallNow());
  if (!lapse) return progress_->soaked;
  run_.context().reporter.info(fmt::format("The soak starts over, since {} after the last run.", *lapse));
  return 0s;
}

void Verifier::noteSoaked() {
  if (progress_ == nullptr || !soakHasBegun_) return;
  const Duration left =
      soak_.running() ? std::max<Duration>(soak_.end() - run_.clock().now(), 0s) : soak_.length();
  progress_->soaked = soak_.length() - left;
  progress_->soakedUntil = run_.clock().wallNow();
}

void Verifier::sayWhyTheSoakStartsOver(const std::string& reason) const {
  if (soak_.length() > 0s)
    run_.context().reporter.info(fmt::format("The soak starts over, since {}.", reason));
}

Result<> Verifier::beginSoak(const Drain& drain, const Step& step) {
  const RolloutSettings& settings = run_.settings();
  const bool hasWorkloads = step.anyPodMoved;
  const Instant now = run_.clock().now();
  // Nodes that were empty at first are owed a soak too, once a pod has had to be moved off them.
  const bool firstForWorkloads = hasWorkloads && !std::exchange(soakWasForWorkloads_, true);
  const Duration length = hasWorkloads && !drain.goingBack ? settings.soak : 0s;
  const Duration kept = std::min(soakedEarlier(), length);
  soak_.begin(length, now - kept);
  soakHasBegun_ = true;
  podHealth_.soakBegins(now);
  if (settings.soak > 0s) liveness_.requireHeartbeatAfter(soak_.end());
  // Pods that keep landing on the old nodes buy no more time, so rollout.timeout ends that.
  if (std::exchange(mayExtendPlan_, false) || firstForWorkloads) {
    const Duration proof = hasWorkloads && settings.soak > 0s ? nodeMonitorTime : 0s;
    // A balancer may have to add the new nodes before it drops the old.
    plannedEnd_ = now + std::max(length + proof, 2 * trafficOf(drain).longestDeregisterDelay().value_or(0s));
  }
  if (!firstForWorkloads || length == 0s) return {};
  run_.journal().noteState(ChangeState::soaking);
  run_.phase(fmt::format("Soaking for {}{}", formatDuration(length - kept), kept > 0s ? " more" : ""));
  return {};
}

Result<> Verifier::listHeartbeats(bool afresh) {
  Clock& clock = run_.clock();
  const auto takeIn = [&](const std::optional<Result<Table<Lease>>>& listed) -> Result<> {
    if (!listed || !heartbeatsAskedAt_) return {};
    SNP_LET(leases, *listed);
    const Duration took = clock.now() - *heartbeatsAskedAt_;
    liveness_.observe(leases, *heartbeatsAskedAt_, clock.wallNow() - took, took);
    return {};
  };
  SNP_TRY(takeIn(afresh ? heartbeats_.await() : heartbeats_.take()));
  const bool isDue =
      !heartbeatsAskedAt_ || clock.now() - *heartbeatsAskedAt_ >= heartbeatListInterval(run_.snapshot());
  if (!isDue || heartbeats_.isBusy()) return {};
  heartbeatsAskedAt_ = clock.now();
  heartbeats_.start(clock, [&cluster = run_.cluster()] { return cluster.nodeLeases(); });
  return afresh ? takeIn(heartbeats_.await()) : Result<>();
}

DrainReport Verifier::report(const Drain& drain) const {
  DrainReport report{.aliveNodes = liveness_.aliveNodes(run_.snapshot(), run_.clock().now()),
                     .data = data_.checkFor(drain)};
  for (const auto& [uid, workload] : workloads_) {
    report.workloads.push_back(workload);
    report.podsThatStay.insert(workload.podsThatStay.begin(), workload.podsThatStay.end());
  }
  return report;
}

}  // namespace snp
