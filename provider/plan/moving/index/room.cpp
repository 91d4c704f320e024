#include "plan/moving/index/room.h"

#include <algorithm>
#include <utility>

#include "plan/method/quotas.h"
#include "plan/scheduling/hosts.h"

namespace snp {
namespace {

int missingPodsOf(const WorkloadStatus& status) {
  const Controller* controller = status.workload->controller;
  if (controller == nullptr || status.workload->pods.empty()) return 0;
  return std::max(0, controller->replicas - status.attached);
}

}  // namespace

void Room::update(const DrainView& view, const Changes& changes) {
  toPlace_.merge(misfits_);
  misfits_.clear();
  if (!occupancy_.update(view, changes)) return;
  for (auto& [uid, expected] : expected_) {
    for (Awaited& awaited : expected.awaited) takeBack(awaited);
    if (!expected.awaited.empty()) toPlace_.insert(uid);
  }
}

void Room::expect(const WorkloadStatus& status) {
  const Workload& workload = *status.workload;
  forget(workload.uid);
  Expected expected{workload.ns, std::min(missingPodsOf(status), status.detached)};
  for (const Pod* pod : status.starting) {
    if (!pod->node.empty()) expected.startingOn.push_back(pod->node);
  }
  for (const Pod* pod : workload.pods) {
    if (!pod->node.empty() || pod->terminating()) continue;
    expected.awaited.push_back(
        {&occupancy_.replacementOf(*pod), std::ranges::count(status.starting, pod) > 0});
  }
  const int notCreatedYet = std::min(missingPodsOf(status), status.detached + status.terminating);
  const int aboutToBeEvicted = status.keepsCount ? status.withdrawnAttached : 0;
  for (int toCome = notCreatedYet + aboutToBeEvicted; toCome > 0; --toCome)
    expected.awaited.push_back({&occupancy_.replacementOf(*workload.pods.front())});
  if (expected.startingOn.empty() && expected.awaited.empty()) return;

  owedPods_[expected.ns] += expected.owedPods;
  for (const auto& node : expected.startingOn) countStart(node, 1);
  if (!expected.awaited.empty()) toPlace_.insert(workload.uid);
  expected_[workload.uid] = std::move(expected);
}

void Room::forget(const std::string& workloadUid) {
  auto entry = expected_.extract(workloadUid);
  if (entry.empty()) return;
  Expected& expected = entry.mapped();
  owedPods_[expected.ns] -= expected.owedPods;
  for (const auto& node : expected.startingOn) countStart(node, -1);
  for (Awaited& awaited : expected.awaited) takeBack(awaited);
  toPlace_.erase(workloadUid);
  misfits_.erase(workloadUid);
}

// Only a step that wants to move a pod needs this, so it waits until then.
void Room::placeAwaited(const DrainView& view) {
  for (const auto& uid : std::exchange(toPlace_, {})) {
    for (Awaited& awaited : expected_.at(uid).awaited) {
      if (!awaited.node.empty()) continue;
      if (const Fit fit = occupancy_.place(view, *awaited.modelPod); fit.fits()) {
        put(awaited, fit.node);
      } else {
        misfits_.insert(uid);
      }
    }
  }
}

void Room::put(Awaited& awaited, const std::string& node) {
  awaited.node = node;
  occupancy_.add(*awaited.modelPod, node);
  if (awaited.starts) countStart(node, 1);
}

void Room::takeBack(Awaited& awaited) {
  const std::string node = std::exchange(awaited.node, {});
  if (node.empty()) return;
  occupancy_.remove(*awaited.modelPod, node);
  if (awaited.starts) countStart(node, -1);
}

void Room::countStart(const std::string& node, int change) {
  const int starting = starting_[node] += change;
  if (starting >= mostStartingPerNode) {
    congested_.insert(node);
  } else {
    congested_.erase(node);
  }
}

Fit Room::beside(const DrainView& view, const Pod& pod) {
  placeAwaited(view);
  return occupancy_.place(view, occupancy_.replacementOf(pod));
}

Fit Room::instead(const DrainView& view, const Pod& pod) {
  placeAwaited(view);
  return occupancy_.placeInsteadOf(view, pod);
}

const Quota* Room::quotaAgainst(const DrainView& view, const Pod& pod) const {
  const int* owed = lookUp(owedPods_, pod.ns);
  return exhaustedQuota(view.snapshot, pod, 1 + (owed != nullptr ? *owed : 0));
}

bool Room::wouldPreempt(const Pod& pod) const {
  return pod.spec->preempts && occupancy_.hasPodBelow(pod.spec->priority);
}

std::string Room::congestedNodeFor(const DrainView& view, const Pod& pod) {
  placeAwaited(view);
  for (const auto& name : congested_) {
    const Node* node = lookUp(view.snapshot.nodes, name);
    if (node != nullptr && node->ready && !isClosedToPods(view, *node) && pod.spec->selects(*node) &&
        !fit::repellingTaint(*pod.spec, *node)) {
      return name;
    }
  }
  return {};
}

void Room::reserve(const Pod& pod, const Fit& fit) {
  Awaited& awaited = reserved_.emplace_back(Awaited{&occupancy_.replacementOf(pod)});
  if (fit.fits()) put(awaited, fit.node);
  ++owedPods_[pod.ns];
}

void Room::releaseReservations() {
  for (Awaited& awaited : std::exchange(reserved_, {})) {
    takeBack(awaited);
    --owedPods_[awaited.modelPod->ns];
  }
}

bool roomIsTight(const DrainView& view, const std::vector<WorkloadStatus>& statuses) {
  std::vector<const Pod*> pods;
  for (const auto& status : statuses) {
    for (const auto& toMove : status.podsToMove) pods.push_back(toMove.pod);
  }
  std::ranges::stable_sort(pods, {}, [](const Pod* pod) { return pod->spec->priority; });
  if (pods.empty() || pods.front()->spec->priority == pods.back()->spec->priority) return false;
  Names closed;
  for (const auto& [name, node] : view.snapshot.nodes) {
    if (isClosedToPods(view, node)) closed.insert(name);
  }
  FitModel trial(view.snapshot, closed);
  for (const Pod* pod : pods) {
    const Fit fit = trial.place(*pod);
    if (fit.fits()) trial.add(*pod, fit.node);
    if (fit.obstacle == Fit::Obstacle::resources && pod->spec->priority > pods.front()->spec->priority)
      return true;
  }
  return false;
}

}  // namespace snp
