#include "plan/removal/daemon_stopper.h"

#include <algorithm>

#include "model/offers.h"
#include "plan/moving/placeholders.h"
#include "plan/traffic/endpoints.h"

namespace snp {

struct DaemonStopper::Pass {
  const Snapshot& snapshot;
  const Drain& drain;
  Instant now;
  const MethodChooser& chooser;
  Traffic traffic;
  Table<Workload> workloads;
  Step step;
  Names budgetsInUse;
};

Step DaemonStopper::next(const Snapshot& snapshot, const Drain& drain, Instant now, WallTime wallNow) {
  timers_.advance(now);
  const MethodChooser chooser(snapshot, settings_, {}, wallNow);
  Pass pass{snapshot,
            drain,
            now,
            chooser,
            {snapshot, chooser.namespaces(), drain.routing, drain.balancers, settings_}};
  for (const auto& [key, pod] : snapshot.pods) {
    if (pod.finished() || !pod.controller || !pod.controller->traits.perNode) continue;
    Workload workload = Workload::of(snapshot, pod);
    const std::string uid = workload.uid;
    pass.workloads.try_emplace(uid, std::move(workload)).first->second.pods.push_back(&pod);
  }
  const std::vector<Stopping> pods = podsToStop(pass);

  // A DaemonSet would start each pod again at once.
  Names nodes;
  Names workloads;
  for (const auto& [workload, pod, method, end] : pods) {
    const Node& node = snapshot.nodes.at(pod->node);
    NodeMarks marks = NodeMarks::of(node);
    marks.barred = true;
    if (auto patch = nodes.insert(node.name).second ? patchToward(node, drain.lineage, marks) : std::nullopt)
      pass.step.actions.emplace_back(std::move(*patch));
    if (!pod->spec->tolerates(barrier()) || !workloads.insert(workload->uid).second) continue;
    if (auto placeholder = missingPlaceholder(snapshot, drain, *workload))
      pass.step.actions.emplace_back(std::move(*placeholder));
  }
  if (!pass.step.actions.empty()) return std::move(pass.step);

  for (const Stopping& stopping : pods) {
    Wait wait = advance(pass, stopping);
    wait.elapsed =
        timers_.heldFor(Awaited::podStops, stopping.pod->uid, {stopping.pod->terminating() ? 1 : 0, breaks_});
    pass.step.waits.push_back(std::move(wait));
  }
  if (const auto expired = std::ranges::find_if(pass.step.waits, &Wait::expired);
      expired != pass.step.waits.end())
    pass.step.failure = expired->error();
  if (const auto alarm = timers_.alarm())
    pass.step.lookAgainIn = std::min(pass.step.lookAgainIn, *alarm - now);
  return std::move(pass.step);
}

// Those that are out of service come first, since they hold their budgets.
std::vector<DaemonStopper::Stopping> DaemonStopper::podsToStop(const Pass& pass) {
  std::vector<Stopping> pods;
  for (const auto& [uid, workload] : pass.workloads) {
    Names going;
    for (const Pod* pod : workload.pods) {
      if (pass.drain.leaving.contains(pod->node)) going.insert(pod->uid);
    }
    for (const Pod* pod : workload.pods) {
      // No pod finishes stopping on a node that is down.
      if (!pass.drain.leaving.contains(pod->node) || !pass.snapshot.nodes.at(pod->node).ready) continue;
      if (pass.traffic.servicesOf(*pod).empty()) continue;
      Method method = pass.chooser.choose(workload, *pod);
      DaemonEnd end = endOfDaemonPod(pass.traffic, workload, *pod, method, refusals_[uid], going, false);
      if (end.stops || blocks(end.harms)) pods.push_back({&workload, pod, std::move(method), std::move(end)});
    }
  }
  const auto goesLast = [](const Stopping& stopping) { return isStorageAgent(*stopping.pod); };
  if (!std::ranges::all_of(pods, goesLast)) std::erase_if(pods, goesLast);
  std::ranges::stable_partition(pods, [](const Stopping& stopping) { return !stopping.pod->serving(); });
  return pods;
}

Wait DaemonStopper::advance(Pass& pass, const Stopping& stopping) {
  const auto& [workload, pod, method, end] = stopping;
  Wait wait{.text = fmt::format("{} to stop", pod->key()),
            .limit = settings_.readyTimeout + pod->spec->gracePeriod};
  // A withdrawal spends nothing of a budget, so the pods under one go in turn.
  for (const Budget* budget : method.budgets) {
    if (!pass.budgetsInUse.insert(budget->key()).second && pod->serving()) return {wait.text};
  }
  if (pod->terminating()) return wait;
  if (const Findings harms = withSeverity(end.harms, Severity::blocker); !harms.empty()) {
    if (pod->withdrawn)
      send(pass, stopping,
           Restore{PodName::of(*pod), "", ReadinessPatch{PodName::of(*pod), pod->resourceVersion, true}});
    return {.text = fmt::format("{} to be safe to stop: {}", harms.front().subject, harms.front().cause),
            .wayOn = adviceOf(harms.front()),
            .limit = settings_.readyTimeout};
  }
  if (const Asked* asked = lookUp(asked_, pod->uid); asked != nullptr && asked->refusedAt) {
    wait.text = fmt::format("the eviction of {} to be allowed ({})", pod->key(), asked->refusal);
    wait.wayOn = "Find out what its budget or webhook waits for, or give it move: leave and allowGap.";
    if (!timers_.hasPassed(*asked->refusedAt + retryAfterRefusal)) return wait;
  }
  const auto& proxiesLagUntil = pass.drain.proxiesLagUntil;
  if (proxiesLagUntil && !timers_.hasPassed(*proxiesLagUntil))
    return {"the proxies to watch again, since the API server was away"};
  if (pod->withdrawn) return awaitTrafficLeaving(pass, stopping);
  if (pass.drain.paused) return wait;

  const auto services = pass.traffic.servicesOf(*pod);
  // Until the slices list its peers, they do not stand in for it.
  for (const Pod* peer : workload->pods) {
    const bool matters = peer == pod || !pass.drain.leaving.contains(peer->node);
    if (pod->ready && matters && peer->serving() &&
        serviceThatLags(pass.snapshot, services, *workload, *peer) != nullptr)
      return {.text = fmt::format("the EndpointSlices to list {}", peer->key()),
              .wayOn = "Check that kube-controller-manager runs."};
  }
  const Evict eviction{.pod = PodName::of(*pod),
                       .pastBudget = method.move == Move::forceDelete,
                       .atVersion = pod->ready ? "" : pod->resourceVersion};
  if (end.withdrawal.way == Withdrawal::Way::none) {
    send(pass, stopping, eviction);
  } else {
    send(pass, stopping, Withdraw{eviction, ReadinessPatch{PodName::of(*pod), pod->resourceVersion}});
  }
  return wait;
}

Wait DaemonStopper::awaitTrafficLeaving(Pass& pass, const Stopping& stopping) {
  const Pod& pod = *stopping.pod;
  const bool isListed =
      serviceThatLags(pass.snapshot, pass.traffic.servicesOf(pod), *stopping.workload, pod) != nullptr;
  const Duration delay = std::min(pass.traffic.delayFor(pod), longestWithdrawalByReadiness);
  if (!isListed && timers_.hasHeld(Awaited::unlisted, pod.uid, delay)) {
    send(pass, stopping,
         Evict{.pod = PodName::of(pod),
               .pastBudget = stopping.method.move == Move::forceDelete,
               .atVersion = pod.resourceVersion});
  }
  return {.text = fmt::format("traffic to leave {}", pod.key()),
          .wayOn = "Check that kube-controller-manager runs.",
          .limit = settings_.readyTimeout + pod.spec->gracePeriod};
}

void DaemonStopper::send(Pass& pass, const Stopping& stopping, Action action) {
  if (std::ssize(pass.step.actions) >= mostWritesAtOnce) return;
  asked_[stopping.pod->uid].workload = stopping.workload->uid;
  pass.step.actions.push_back(std::move(action));
}

bool DaemonStopper::apply(const Action& action, const ActionOutcome& outcome, Instant now) {
  if (const auto* restore = std::get_if<Restore>(&action)) return asked_.contains(restore->pod.uid);
  const Evict* eviction = evictionIn(action);
  const auto asked = eviction != nullptr ? asked_.find(eviction->pod.uid) : asked_.end();
  if (asked == asked_.end()) return false;
  using enum ActionOutcome::Kind;
  const bool isRefused = outcome.kind == refused || outcome.kind == refusedByBudget;
  asked->second.refusedAt = isRefused ? std::optional(now) : std::nullopt;
  asked->second.refusal = outcome.message;
  DaemonRefusals& refusals = refusals_[asked->second.workload];
  if (outcome.kind == patchRefused)
    refusals.withdrawal = outcome.message.empty() ? "no reason given" : outcome.message;
  if (outcome.kind == refused) refusals.eviction = outcome.message;
  return true;
}

}  // namespace snp
