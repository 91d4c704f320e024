#include "plan/preflight/preflight.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "model/detachment.h"
#include "model/offers.h"
#include "plan/method/workload_facts.h"
#include "plan/moving/rules.h"
#include "plan/node_marks.h"
#include "plan/preflight/analysis.h"
#include "plan/preflight/imagined_nodes.h"

namespace snp {
namespace preflight {
namespace {

// Choosing reads every budget and Service of a namespace, so replicas that are alike share one choice.
bool moveAlike(const Pod& a, const Pod& b, const Self& self) {
  return a.spec == b.spec && a.phase == b.phase && a.claims.empty() && b.claims.empty() &&
         a.labels == b.labels && a.annotations.empty() && b.annotations.empty() && a.name != self.name &&
         b.name != self.name;
}

Names closedNodes(const PreflightInput& input) {
  Names closed = input.leaving;
  closed.insert(input.unusable.begin(), input.unusable.end());
  return closed;
}

std::vector<BalancerPort> portsOf(const std::vector<BalancerTarget>& targets) {
  std::vector<BalancerPort> ports;
  ports.reserve(targets.size());
  for (const BalancerTarget& target : targets)
    ports.push_back({target.name, target.address, target.nodePorts, target.detection});
  return ports;
}

bool isUnderWay(const Snapshot& snapshot, const PreflightInput& input) {
  return input.goingBack || std::ranges::any_of(snapshot.nodes, [&](const auto& entry) {
           const Node& node = entry.second;
           return !input.lineage.empty() && markedBy(node) == input.lineage &&
                  !NodeMarks::of(node).baselines.empty();
         });
}

// An offer names its workload's kind only where the name alone would match another object too.
void shortenOffers(const Analysis& analysis, Findings& findings) {
  if (std::ranges::none_of(findings, [](const Finding& finding) { return finding.offer.has_value(); }))
    return;
  Table<Names> kinds;
  for (const auto& [uid, workload] : analysis.workloads) kinds[workload.key()].insert(workload.kind);
  for (const auto& [uid, controller] : analysis.snapshot.controllers)
    kinds[controller.ns + "/" + controller.name].insert(controller.kind);
  for (const auto& [key, claim] : analysis.snapshot.claims) kinds[key].insert("PersistentVolumeClaim");
  const auto shorten = [&](Override& offer) {
    const std::string name = offer.workload.substr(offer.workload.find('/') + 1);
    if (kinds[offer.ns + "/" + name].size() <= 1) offer.workload = name;
  };
  for (Finding& finding : findings) {
    if (finding.offer) shorten(*finding.offer);
    std::ranges::for_each(finding.furtherOffers, shorten);
  }
}

// Unlike Analysis::moving, this covers terminating pods, whose replacements are still to come.
void noteRareWrites(const Analysis& analysis, Preflight& result) {
  for (const auto& [uid, workload] : analysis.workloads) {
    if (workload.staysOnNode) {
      const Pod* pod = analysis.leavingPodOf(workload);
      result.needsPlaceholders |=
          pod != nullptr && pod->spec->tolerates(barrier()) && analysis.endOf(workload, *pod).stops;
      continue;
    }
    for (const Pod* pod : workload.pods) {
      const bool isForced = overrideFor(analysis.settings, workload, *pod).move == Move::forceDelete;
      // Choosing a method costs more than asking without one.
      const bool mayNeedPlaceholder = !result.needsPlaceholders && needsPlaceholder(workload, *pod, {});
      if ((!isForced && !mayNeedPlaceholder) || !analysis.input.leaving.contains(pod->node)) continue;
      if (isForced) result.forceDeletesIn.insert(pod->ns);
      if (mayNeedPlaceholder)
        result.needsPlaceholders = needsPlaceholder(workload, *pod, analysis.chooser.choose(workload, *pod));
    }
  }
}

}  // namespace

Analysis::Analysis(const Snapshot& snapshot, const RolloutSettings& settings, const PreflightInput& input)
    : snapshot(snapshot),
      settings(settings),
      input(input),
      workloads(groupWorkloads(snapshot)),
      chooser(snapshot, settings, input.self, input.now),
      balancers(portsOf(input.balancers)),
      traffic(snapshot, chooser.namespaces(), input.routing, balancers, settings),
      closed(closedNodes(input)),
      newNodes(imagineNodes(snapshot, input)),
      underWay(isUnderWay(snapshot, input)) {
  for (const auto& [uid, workload] : workloads) {
    if (workload.staysOnNode) continue;
    MovingWorkload entry{&workload, {}};
    for (const Pod* pod : workload.pods) {
      if (pod->terminating()) continue;
      entry.serving += pod->serving() || pod->withdrawn ? 1 : 0;
      entry.attached += Detachment::of(*pod) ? 0 : 1;
      if (!input.leaving.contains(pod->node)) continue;
      if (entry.moves.empty() || !moveAlike(*entry.moves.back().pod, *pod, input.self)) {
        methods_.push_back(chooser.choose(workload, *pod));
      }
      const Method& method = methods_.back();
      entry.moves.push_back({pod, &method, method.move, method.maySurge});
      for (const Finding& accepted : method.accepted) report(workload, accepted);
      // The run waits for an update that is making progress.
      const bool updateMayEnd =
          method.blocker && method.blocker->code == codes::stuckUpdate && method.blockerMayPass &&
          std::ranges::none_of(workload.pods, [&](const Pod* member) { return isStuck(*member); });
      if (updateMayEnd) {
        report(entry, codes::waitsForPod,
               "it is in an update, and its pods move once one of the new revision is ready",
               "Check that the update makes progress.");
      } else if (method.blocker) {
        report(workload, *method.blocker);
      }
    }
    if (!entry.moves.empty()) moving.push_back(std::move(entry));
  }
}

void Analysis::report(const Workload& workload, Finding finding) {
  const auto [entry, isNew] = reported_.try_emplace({&workload, finding.code.name}, findings.size());
  if (isNew) {
    findings.push_back(std::move(finding));
  } else if (finding.severity() > findings[entry->second].severity()) {
    findings[entry->second] = std::move(finding);
  }
}

void Analysis::report(const MovingWorkload& entry, FindingCode code, std::string cause, std::string wayOn,
                      std::string inputName) {
  // An override's selector may match only some of the pods.
  Consent consent = entry.moves.front().method->consent;
  for (const PlannedMove& planned : entry.moves) {
    consent.downtime &= planned.method->consent.downtime;
    consent.noReturn &= planned.method->consent.noReturn;
  }
  Finding finding = findingOn(*entry.workload, consent, code, std::move(cause), std::move(wayOn));
  if (!inputName.empty()) finding.input = std::move(inputName);
  report(*entry.workload, std::move(finding));
}

bool Analysis::hasReported(const Workload& workload, FindingCode code) const {
  return reported_.contains({&workload, code.name});
}

bool Analysis::isStuck(const Pod& pod) const {
  if (underWay || pod.ready || pod.withdrawn || pod.terminating()) return false;
  if (pod.node.empty() && pod.reason() != "SchedulingGated") {
    if (!model_) model_ = std::make_unique<FitModel>(snapshot, closed, newNodes);
    return !input.mayGrow && !model_->place(pod).fits();
  }
  const Node* node = lookUp(snapshot.nodes, pod.node);
  if (node != nullptr && !node->ready && input.leaving.contains(pod.node)) return false;
  if (isFailing(pod)) return true;
  const Workload* workload = lookUp(workloads, Workload::of(snapshot, pod).uid);
  const Duration allowance =
      timeToTurnReady(workload != nullptr ? *workload : Workload{}, settings.readyTimeout);
  return pod.unreadySince && input.now - *pod.unreadySince > allowance;
}

const Pod* Analysis::leavingPodOf(const Workload& workload) const {
  const auto found = std::ranges::find_if(
      workload.pods, [&](const Pod* pod) { return pod->serving() && input.leaving.contains(pod->node); });
  return found != workload.pods.end() ? *found : nullptr;
}

DaemonEnd Analysis::endOf(const Workload& workload, const Pod& pod) const {
  const DaemonRefusals* refusals = lookUp(daemonRefusals, workload.uid);
  // On the way back, the old nodes are opened to it again.
  const bool peersWillCome = input.goingBack || std::ranges::any_of(newNodes, [&](const Node& node) {
                               return workload.controller == nullptr || !workload.controller->podSpec ||
                                      workload.controller->podSpec->selects(node);
                             });
  Names going;
  for (const Pod* peer : workload.pods) {
    if (input.leaving.contains(peer->node)) going.insert(peer->uid);
  }
  return endOfDaemonPod(traffic, workload, pod, chooser.choose(workload, pod),
                        refusals != nullptr ? *refusals : DaemonRefusals{}, going, peersWillCome);
}

const Finding* Analysis::blockerOf(const Workload& workload) const {
  for (auto entry = reported_.lower_bound({&workload, ""});
       entry != reported_.end() && entry->first.first == &workload; ++entry) {
    if (findings[entry->second].blocks()) return &findings[entry->second];
  }
  return nullptr;
}

void Analysis::giveUpSurge(MovingWorkload& entry, const std::string& why) {
  for (PlannedMove& planned : entry.moves) {
    if (!planned.surges() || Detachment::of(*planned.pod)) continue;
    planned.giveUpSurge();
    noteNoSurge(entry, why);
  }
}

void Analysis::noteNoSurge(MovingWorkload& entry, const std::string& why) {
  if (!entry.whyNoSurge.empty()) return;
  entry.whyNoSurge = why;
  report(entry, codes::noSurge, "cannot run an extra pod, because " + why,
         "Each pod is evicted first, and its replacement waited for.");
}

bool isReplaced(const Workload& workload, const PlannedMove& planned) {
  const Method& method = *planned.method;
  if (workload.bare || planned.move == Move::leave || method.nodeBound) return false;
  if (method.blocker && method.blocker->code == codes::localVolume) return false;
  return planned.move != Move::wait || method.evictAfter || workload.controller != nullptr;
}

}  // namespace preflight

std::string Preflight::summary() const {
  std::vector<std::string> ways;
  if (surged > 0) ways.push_back(fmt::format("{} by surge", surged));
  if (evicted > 0) ways.push_back(fmt::format("{} by eviction", evicted));
  if (awaited > 0) ways.push_back(fmt::format("{} by waiting", awaited));
  std::string text = pods == 0 ? "No pod has to move."
                               : fmt::format("{} of {} will move: {}.", counted(pods, "pod"),
                                             counted(workloads, "workload"), join(ways, ", "));
  if (left > 0) text += fmt::format(" {} will stop with the old machines.", counted(left, "pod"));
  return text;
}

std::string Preflight::text(PlanFormat format) const {
  return summary() + (plan.workloads.empty() ? "" : "\n" + plan.text(format)) + planLinesOf(findings, format);
}

Preflight runPreflight(const Snapshot& snapshot, const RolloutSettings& settings,
                       const PreflightInput& input) {
  preflight::Analysis analysis(snapshot, settings, input);
  rehearse(analysis);
  checkUpdates(analysis);
  checkSurges(analysis);
  checkReplacements(analysis);
  checkZones(analysis);
  checkRoom(analysis);
  checkOrder(analysis);
  checkTemplates(analysis);
  checkBudgets(analysis);
  checkGaps(analysis);
  checkPodWaits(analysis);
  checkNodeWaits(analysis);
  checkTraffic(analysis);
  checkRequests(analysis);
  checkData(analysis);
  checkOverrides(analysis);
  for (Finding& finding : analysis.findings) finding.occasion = input.occasion;
  Preflight result{.plan = planOf(analysis)};
  mergeDataPlaneFindings(analysis);
  preflight::shortenOffers(analysis, analysis.findings);
  preflight::noteRareWrites(analysis, result);
  for (const auto& entry : analysis.moving) {
    const int before = result.pods;
    for (const auto& planned : entry.moves) {
      const Move move = planned.move;
      ++(move == Move::leave ? result.left : result.pods);
      result.surged += move == Move::surge ? 1 : 0;
      result.evicted += move == Move::evict || move == Move::forceDelete ? 1 : 0;
      result.awaited += move == Move::wait ? 1 : 0;
    }
    result.workloads += result.pods > before ? 1 : 0;
  }
  result.findings = std::move(analysis.findings);
  std::ranges::stable_sort(result.findings, [](const Finding& a, const Finding& b) {
    return std::pair(b.severity(), std::string_view(a.subject)) <
           std::pair(a.severity(), std::string_view(b.subject));
  });
  return result;
}

void addBlockersBehindOffers(const Snapshot& snapshot, RolloutSettings settings, const PreflightInput& input,
                             Findings& findings) {
  constexpr int mostRounds = 4;
  const std::vector<Override> own = settings.overrides;
  std::set<std::pair<std::string_view, std::string>> known;
  for (const Finding& blocker : withSeverity(findings, Severity::blocker))
    known.emplace(blocker.code.name, blocker.subject);
  for (int round = 0; round < mostRounds; ++round) {
    settings.overrides = offersOf(findings);
    if (settings.overrides.empty()) return;
    settings.overrides.insert(settings.overrides.end(), own.begin(), own.end());
    const size_t before = findings.size();
    for (Finding& next : withSeverity(runPreflight(snapshot, settings, input).findings, Severity::blocker)) {
      if (next.offer && known.emplace(next.code.name, next.subject).second)
        findings.push_back(std::move(next));
    }
    if (findings.size() == before) return;
  }
}

}  // namespace snp
