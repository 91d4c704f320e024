#include "plan/moving/room.h"

#include <algorithm>

namespace snp {
namespace {

int owedBy(const WorkloadStatus& status) {
  const Controller* controller = status.workload->controller;
  return controller == nullptr || status.workload->pods.empty()
             ? 0
             : std::max(0, controller->replicas - status.attached);
}

void placeIfItFits(FitModel& model, const Pod& pod) {
  if (const Fit fit = model.place(pod); fit.fits()) model.add(pod, fit.node);
}

}  // namespace

Room::Room(const DrainView& view, const std::vector<WorkloadStatus>& statuses)
    : view_(view), statuses_(statuses), closed_(view.drain.leaving) {
  closed_.insert(view_.otherRollouts.nodes().begin(), view_.otherRollouts.nodes().end());
  for (const auto& [name, node] : view_.snapshot.nodes) {
    if (node.unschedulable && markedBy(node) == view_.drain.lineage) closed_.insert(name);
  }
  for (const auto& status : statuses) {
    owedPods_[status.workload->ns] += std::min(owedBy(status), status.detached);
  }
}

FitModel& Room::model() {
  if (model_) return *model_;
  model_ = std::make_unique<FitModel>(view_.snapshot, closed_);
  for (const auto& status : statuses_) {
    for (const Pod* pod : status.workload->pods) {
      if (pod->node.empty() && !pod->terminating()) placeIfItFits(*model_, *pod);
    }
    for (int owed = std::min(owedBy(status), status.detached + status.terminating); owed > 0; --owed) {
      placeIfItFits(*model_, *status.workload->pods.front());
    }
  }
  return *model_;
}

Fit Room::beside(const Pod& pod) {
  return model().place(pod);
}

Fit Room::instead(const Pod& pod) {
  model().remove(pod, pod.node);
  Fit fit = model().place(pod);
  model().add(pod, pod.node);
  return fit;
}

const Quota* Room::quotaAgainst(const Pod& pod) const {
  const int* owed = lookUp(owedPods_, pod.ns);
  return exhaustedQuota(view_.snapshot, pod, 1 + (owed != nullptr ? *owed : 0));
}

bool Room::wouldPreempt(const Pod& pod) const {
  return pod.spec->preempts && std::ranges::any_of(view_.snapshot.pods, [&](const auto& entry) {
           const Pod& other = entry.second;
           return other.spec->priority < pod.spec->priority && !other.finished() &&
                  !closed_.contains(other.node);
         });
}

bool Room::isTight() const {
  std::vector<const Pod*> pods;
  for (const auto& status : statuses_) {
    for (const auto& toMove : status.podsToMove) pods.push_back(toMove.pod);
  }
  std::ranges::stable_sort(pods, {}, [](const Pod* pod) { return pod->spec->priority; });
  if (pods.empty() || pods.front()->spec->priority == pods.back()->spec->priority) return false;
  FitModel trial(view_.snapshot, closed_);
  for (const Pod* pod : pods) {
    const Fit fit = trial.place(*pod);
    if (fit.fits()) trial.add(*pod, fit.node);
    if (fit.obstacle == Fit::Obstacle::resources && pod->spec->priority > pods.front()->spec->priority)
      return true;
  }
  return false;
}

void Room::reserve(const Pod& pod, const Fit& fit) {
  if (fit.fits()) model().add(pod, fit.node);
  ++owedPods_[pod.ns];
}

}  // namespace snp
