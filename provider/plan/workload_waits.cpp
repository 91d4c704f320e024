// The part of WorkloadMover that says what a workload waits for, and when patience has run out.
#include <algorithm>

#include "plan/workload_mover.h"

namespace snp {
namespace {

// A blocker that appears mid-run, such as a debugging pod, often goes as quickly.
constexpr Duration blockerPatience = 30s;
constexpr Duration ownerPatience = 30s;
constexpr Duration ownerPollInterval = 5s;

std::string creationProblem(const Snapshot& snapshot, const Workload& workload) {
  for (const auto& [uid, controller] : snapshot.controllers) {
    const bool own = uid == workload.uid || (controller.owner && controller.owner->uid == workload.uid);
    if (own && !controller.problem.empty()) return fmt::format(" ({})", controller.problem);
  }
  return {};
}

bool budgetHoldsUnready(const MoverMemory& memory, const Pod& pod) {
  const auto* refusal = lookUp(memory.refusals, pod.uid);
  return refusal != nullptr && refusal->byBudget && !pod.ready;
}

}  // namespace

void WorkloadMover::wait(const std::string& condition, std::string text, std::optional<Duration> limit,
                         std::string wayOn, ErrorKind onExpiry) {
  const Duration elapsed = round_.memory.timers.heldFor(fmt::format("{} waits {}", workload_.uid, condition));
  auto& waits = round_.step.waits;
  if (waits.empty() || waits.back().text != text)
    waits.push_back({std::move(text), std::move(wayOn), elapsed, limit, onExpiry});
}

void WorkloadMover::judge() {
  Step& step = round_.step;
  step.remaining += static_cast<int>(standing_.residents.size() + standing_.stopping.size());
  if (standing_.nextSettles) step.lookAgainIn = std::min(step.lookAgainIn, *standing_.nextSettles);

  for (const auto& resident : standing_.residents) awaitResident(resident);
  for (const Pod* pod : standing_.stopping) wait(pod->uid + " stops", fmt::format("{} to stop", pod->key()));
  if (!standing_.rival.empty() && !standing_.residents.empty()) {
    wait("rival", fmt::format("another pool's rollout ({}) to move {}", standing_.rival, workload_.key()));
  }
  const bool surging = standing_.detached > detaching_ && !standing_.residents.empty() &&
                       (standing_.settled <= threshold() || standing_.reachable == 0);
  const bool hoping = !standing_.residents.empty() && standing_.settled < threshold();
  if (surging || hoping || (standing_.settled < need() && !standing_.allowGap)) awaitReplacement();
  checkConduct();
}

void WorkloadMover::awaitResident(const Resident& resident) {
  const Pod& pod = *resident.pod;
  if (const auto& blocker = resident.method.blocker) {
    wait(pod.uid + " blocked", fmt::format("{} to be able to move: {}", blocker->subject, blocker->cause),
         blockerPatience, blocker->wayOn);
  } else if (const auto* refusal = lookUp(round_.memory.refusals, pod.uid)) {
    const bool hopeless = budgetHoldsUnready(round_.memory, pod) && !resident.method.guarded;
    wait(pod.uid + " refused",
         fmt::format("the eviction of {} to be allowed ({})", pod.key(), refusal->message),
         hopeless ? std::optional(at_.settings.readyTimeout) : std::nullopt,
         hopeless
             ? "That pod is not Ready: mend it, or set unhealthyPodEvictionPolicy: AlwaysAllow on its budget."
             : "Let the budget or webhook allow it, or settle it in rollout.overrides.");
  } else if (resident.method.move == Move::wait && !resident.detached && !isDue(resident)) {
    wait(pod.uid + " ends", fmt::format("{} to end", pod.key()), std::nullopt,
         "Let it finish, raise rollout.timeout, or set evictAfter for it in rollout.overrides.");
  }
}

void WorkloadMover::awaitReplacement() {
  // The clock starts once there can be a replacement, and anew with each pod that we take out.
  if (standing_.laggard == nullptr && !standing_.stopping.empty() && standing_.detached == 0) return;
  // An unready pod that its budget holds is not replaced, and the wait for its eviction names the cure.
  const auto isHeld = [&](const Resident& resident) {
    return budgetHoldsUnready(round_.memory, *resident.pod) && !resident.detached;
  };
  if (standing_.laggard == nullptr && std::ranges::any_of(standing_.residents, isHeld)) return;
  // An ordered StatefulSet starts one pod after the other, and each gets the whole time.
  const bool inTurn = workload_.controller != nullptr && workload_.controller->ordered;
  const std::string condition =
      fmt::format("replacement {} {}", memory_.moves, inTurn ? standing_.attached : 0);
  const Duration limit = at_.settings.readyTimeout + standing_.settleTime;
  const Pod* laggard = standing_.laggard;
  const bool elsewhere =
      laggard != nullptr && !laggard->node.empty() && !at_.drain.arrivals.contains(laggard->node);
  const bool nodesToBlame =
      !memory_.baseline.broken && !memory_.edited && !elsewhere && standing_.rival.empty();
  const ErrorKind kind = nodesToBlame ? ErrorKind::unhealthy : ErrorKind::blocked;

  if (laggard != nullptr) {
    const bool mayWaitForOldPod = standing_.detached > 0 && !isTroubled(*laggard);
    wait(condition, fmt::format("{} {}", laggard->key(), standing_.lag), limit,
         mayWaitForOldPod
             ? "If it turns ready only once the old pod has gone, as under a leader lock, give it move: "
               "evict in rollout.overrides."
             : "",
         kind);
  } else if (standing_.reachable == 0 && standing_.settled > threshold()) {
    wait(condition, fmt::format("a pod of {} on a node that its balancer reaches", workload_.key()), limit,
         "Keep its pods on this pool with a node selector on safenodepool/pool.");
  } else if (memory_.baseline.customOwner) {
    awaitOwner(round_.memory.timers.heldFor(workload_.uid + " no replacement"));
  } else {
    wait(
        condition,
        fmt::format("{} to start a replacement{}", workload_.key(), creationProblem(at_.snapshot, workload_)),
        limit, "", kind);
  }
}

// Only its /scale subresource tells whether an operator still wants the pod that went.
void WorkloadMover::awaitOwner(Duration waited) {
  if (memory_.owner && waited >= ownerPollInterval &&
      at_.now - memory_.askedAt.value_or(Instant()) >= ownerPollInterval) {
    // It goes first, since the owner's time is running.
    auto& actions = round_.step.actions;
    actions.emplace(actions.begin(), AskReplicas{workload_.ns, *memory_.owner});
    memory_.askedAt = at_.now;
  }
  if (!memory_.replicas && workload_.pods.empty() &&
      waited >= std::min(ownerPatience, at_.settings.readyTimeout))
    return;
  wait("owner", fmt::format("the owner of {} to start a replacement", workload_.key()),
       at_.settings.readyTimeout + ownerPollInterval,
       "If it never replaces a pod, set allowGap for it in rollout.overrides.");
}

void WorkloadMover::checkConduct() {
  Step& step = round_.step;
  if (!standing_.residents.empty() && memory_.moves > 3 * memory_.mostPods + 10) {
    step.failure = Error{
        ErrorKind::blocked,
        fmt::format("the replacements of {} keep landing on the nodes that are to go. Remove what ties "
                    "its pods to them, such as a nodeName, or give it move: leave in rollout.overrides.",
                    workload_.key())};
  }
  if (at_.drain.goingBack || !standing_.keepsCount || memory_.baseline.broken || memory_.edited) return;
  for (const Pod* pod : workload_.pods) {
    if (pod->terminating() || !at_.drain.arrivals.contains(pod->node)) continue;
    if (const auto misconduct = at_.history.misconduct(*pod)) {
      step.failure = Error{ErrorKind::unhealthy, fmt::format("{} {}.", pod->key(), *misconduct)};
    }
  }
}

}  // namespace snp
