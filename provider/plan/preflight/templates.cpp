// Whether the pods that each controller will make later can run once the old nodes have gone.
#include <algorithm>

#include "base/text.h"
#include "plan/preflight/analysis.h"
#include "plan/preflight/imagined_nodes.h"
#include "plan/preflight/misfit_advice.h"
#include "plan/scheduling/hosts.h"

namespace snp::preflight {
namespace {

constexpr const char* declareLabel = "Declare it in the pool's labels.";

class TemplateCheck {
 public:
  explicit TemplateCheck(Analysis& analysis)
      : analysis_(analysis),
        doubtful_(analysis.input.expected.count > 0 ? addedLabels(analysis.snapshot, analysis.input).doubtful
                                                    : Names{}),
        hosts_(analysis.snapshot, analysis.closed, analysis.newNodes, [](const Pod&) { return false; }) {}

  void checkMoving(const MovingWorkload& entry) {
    const Workload& workload = *entry.workload;
    const PlannedMove& first = entry.moves.front();
    const Pod& pod = *first.pod;
    if (!isReplaced(workload, first)) return;
    // A template can name a node, which its pods do not tell.
    const Controller* controller = workload.controller;
    const PodSpec& spec = controller != nullptr && controller->podSpec ? *controller->podSpec : *pod.spec;
    const bool isPinned = std::ranges::any_of(
        spec.nodeAffinity, [](const NodeTerm& term) { return !term.fields.requirements.empty(); });
    const bool isInUse = controller == nullptr || !controller->updating;
    // Admission may add a toleration that the template lacks.
    const auto refusal = mismatchOf(spec);
    if (refusal && refusal->obstacle == Fit::Obstacle::nodeLabels) {
      analysis_.report(entry, isInUse ? codes::noFit : codes::mayNotFit,
                       "its next pod fits no node that will remain: it " + refusal->reason,
                       isPinned ? "Take the node's name out of its template."
                                : wayPast(refusal->obstacle, spec, analysis_.input.expected));
    }
    if (const auto cause = doubtAbout(spec))
      analysis_.report(entry, codes::undeclaredLabel, *cause, declareLabel, "labels");
  }

  // For one that has no pod to move: a DaemonSet, a CronJob, or a Deployment that is scaled to zero.
  void checkIdle(const Controller& controller) {
    const PodSpec& spec = *controller.podSpec;

    const auto refusal = mismatchOf(spec);
    if (!refusal && doubtful_.empty()) return;
    if (refusal ? !runsOnLeavingNode(spec) : !selectsDoubtfulLabel(spec)) return;
    const auto doubt = refusal ? std::nullopt : doubtAbout(spec);
    if (!refusal && !doubt) return;
    // No pod moves that would prove the label to be there. A guard checks again once the new nodes exist.
    const bool isCheckedLater = !refusal && analysis_.input.expected.logicalName.empty();
    Finding finding =
        findingOn(Workload::ledBy(controller), consentFor(analysis_.settings, controller),
                  isCheckedLater ? codes::undeclaredLabel : codes::noFit,
                  refusal ? fmt::format("once the old nodes have gone, this {} can start no pod: it {}",
                                        controller.kind, refusal->reason)
                          : doubt.value_or(""),
                  refusal ? wayPast(refusal->obstacle, spec, analysis_.input.expected) : declareLabel);
    finding.input = refusal ? inputBehind(refusal->obstacle) : "labels";
    analysis_.findings.push_back(std::move(finding));
  }

 private:
  std::optional<Fit> mismatchOf(const PodSpec& spec) {
    const fit::Candidates& candidates = hosts_.candidatesFor(spec);
    const bool hasNode = !candidates.preferred.empty() || !candidates.avoided.empty();
    return !hasNode && candidates.refusal.isMismatch() ? std::optional(candidates.refusal) : std::nullopt;
  }

  bool runsOnLeavingNode(const PodSpec& spec) const {
    return std::ranges::any_of(analysis_.input.leaving, [&](const std::string& name) {
      const Node* found = lookUp(analysis_.snapshot.nodes, name);
      if (found == nullptr || !spec.selects(*found)) return false;
      Node node = *found;
      node.unschedulable = false;
      return !fit::repellingTaint(spec, node);
    });
  }

  bool selectsDoubtfulLabel(const PodSpec& spec) const {
    return std::ranges::any_of(doubtful_, [&](const std::string& key) { return spec.selectsOn(key); });
  }

  std::optional<std::string> doubtAbout(const PodSpec& spec) {
    if (!selectsDoubtfulLabel(spec)) return std::nullopt;
    const fit::Candidates& candidates = hosts_.candidatesFor(spec);
    const auto doesWithout = [&](const fit::Host* host) {
      Node plain = *host->node;
      if (host->imagined)
        std::erase_if(plain.labels, [&](const auto& label) { return doubtful_.contains(label.first); });
      return spec.selects(plain);
    };
    if (std::ranges::any_of(candidates.preferred, doesWithout) ||
        std::ranges::any_of(candidates.avoided, doesWithout))
      return std::nullopt;
    std::vector<std::string> keys;
    std::ranges::copy_if(doubtful_, std::back_inserter(keys),
                         [&](const std::string& key) { return spec.selectsOn(key); });
    return fmt::format(
        "it selects nodes by {}, which was added to the old nodes and may be missing from new ones",
        join(keys, " and "));
  }

  Analysis& analysis_;
  Names doubtful_;
  fit::Hosts hosts_;
};

}  // namespace

void checkTemplates(Analysis& analysis) {
  if (analysis.input.leaving.empty()) return;
  TemplateCheck check(analysis);
  std::set<const Controller*> moving;
  for (const MovingWorkload& entry : analysis.moving) {
    check.checkMoving(entry);
    moving.insert(entry.workload->controller);
  }
  for (const auto& [uid, controller] : analysis.snapshot.controllers) {
    const bool leadsItself = &leaderOf(analysis.snapshot, controller) == &controller;
    // With no new nodes, a DaemonSet is meant to end with the old ones.
    const bool endsWithPool = controller.traits.perNode && analysis.input.expected.count == 0;
    if (leadsItself && controller.podSpec && !controller.deleting && !endsWithPool &&
        !moving.contains(&controller))
      check.checkIdle(controller);
  }
}

}  // namespace snp::preflight
