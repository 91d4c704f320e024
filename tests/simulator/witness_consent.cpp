// The witness's part of the promise that a run harms nobody who did not agree to it.
#include <algorithm>

#include "simulator/witness.h"

namespace snp::sim {
namespace {

// Every folder of a simulated app holds data.
bool holdsData(const App& app, const Pod& pod) {
  return !app.spec.folders.empty() && pod.phase == PodPhase::running && !pod.terminating();
}

}  // namespace

Override Witness::consentOf(const App& app) const {
  Override sum;
  for (const Override& entry : settings_.overrides) {
    if (!entry.workload.empty() && entry.workload != app.name && !entry.workload.ends_with("/" + app.name))
      continue;
    if (!sum.move) sum.move = entry.move;
    sum.allowGap |= entry.allowGap;
    sum.allowDataLoss |= entry.allowDataLoss;
  }
  return sum;
}

bool Witness::acceptsDowntime(const App& app) const {
  return !settings_.requireZeroDowntime || consentOf(app).allowGap;
}

bool Witness::isGivenUp(const App& app) const {
  const Override consent = consentOf(app);
  return consent.move && consent.allowGap;
}

void Witness::checkConsentToStop(const Pod& pod) {
  const App& app = *world_.appOf(pod);
  if (!evicting || !world_.vms.at(pod.node).running()) return;
  if (holdsData(app, pod) && !consentOf(app).allowDataLoss)
    object(pod.name + " lost its data with no consent");
  if (lastNodesGo) {
    if (!mayStopLastPods) object(pod.name + " was stopped for good with no consent");
    return;
  }
  if (app.kind == AppKind::daemonSet || heldUpSince || (!world_.answers(pod) && !world_.isWithdrawn(pod)))
    return;

  // A pod is withdrawn for some seconds after its last dry run.
  const bool cannotReturn =
      app.secretDeletedAt && world_.now - *app.secretDeletedAt > settings_.deregisterDelay + 10s;
  const bool isReplaced = pod.annotations.contains("safenodepool/detached");
  if (cannotReturn && !isReplaced && !isGivenUp(app)) object(pod.name + " was stopped, and cannot come back");

  const bool justChanged = app.changedAt && world_.now - *app.changedAt <= newsDelay;
  if (readyPods(app, &pod, 0s, 0s) == 0 && !justChanged && !acceptsDowntime(app))
    object(app.name + " was left with no ready pod, with no consent");
}

void Witness::checkConsentToRemove(const Vm& vm) {
  for (const auto& [key, pod] : world_.api.pods) {
    const App* app = world_.appOf(pod);
    if (pod.node != vm.id || app == nullptr || vm.diedAt) continue;
    if (holdsData(*app, pod) && !consentOf(*app).allowDataLoss)
      object(fmt::format("machine {} was removed with the data of {}", vm.id, pod.name));
  }
}

}  // namespace snp::sim
