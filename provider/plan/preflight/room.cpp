#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "model/keys.h"
#include "plan/preflight/analysis.h"
#include "plan/preflight/imagined_nodes.h"
#include "plan/scheduling/fit.h"

namespace snp::preflight {
namespace {

using Obstacle = Fit::Obstacle;

// The replacements that one workload needs room for.
struct Replacements {
  const MovingWorkload* entry;
  std::vector<const Pod*> pods;
  size_t placed = 0;
  Fit refusal;  // of pods[placed]
};

bool isLackOfRoom(Obstacle obstacle) {
  return obstacle != Obstacle::nodeLabels && obstacle != Obstacle::taint && obstacle != Obstacle::volume;
}

bool isReplaced(const Workload& workload, const PlannedMove& planned) {
  const Method& method = *planned.method;
  if (workload.bare || planned.move == Move::leave || method.nodeBound) return false;
  if (method.blocker && method.blocker->code == "local-volume") return false;
  return planned.move != Move::wait || method.evictAfter || workload.controller != nullptr;
}

// A stopped run can leave a Deployment more pods than it wants, and so many need no replacing.
int64_t surplusOf(const Workload& workload, const Names& closed) {
  if (!workload.canSurge() || workload.controller->updating) return 0;
  const auto scheduled = std::ranges::count_if(workload.pods, [&](const Pod* pod) {
    const bool isBeingReplaced = closed.contains(pod->node) && Detachment::of(*pod);
    return !pod->node.empty() && !pod->terminating() && !isBeingReplaced;
  });
  return std::max<int64_t>(0, scheduled - workload.controller->replicas);
}

Replacements replacementsOf(const MovingWorkload& entry, const Names& closed) {
  const Workload& workload = *entry.workload;
  // A detached pod needs room only while its replacement has no node.
  const auto scheduled = std::ranges::count_if(workload.pods, [](const Pod* pod) {
    return !pod->node.empty() && !pod->terminating() && !Detachment::of(*pod);
  });
  int64_t missing = workload.controller != nullptr ? workload.controller->replicas - scheduled : 0;
  Replacements replacements{&entry, {}};
  for (const PlannedMove& planned : entry.moves) {
    if (!isReplaced(workload, planned)) continue;
    if (!Detachment::of(*planned.pod) || missing-- > 0) replacements.pods.push_back(planned.pod);
  }
  // Pods that never started are the first to go without.
  std::ranges::stable_partition(replacements.pods,
                                [](const Pod* pod) { return pod->phase != PodPhase::pending; });
  replacements.pods.resize(
      static_cast<size_t>(std::max<int64_t>(0, std::ssize(replacements.pods) - surplusOf(workload, closed))));
  return replacements;
}

// The pods with the fewest choices go first, then the largest.
auto packingOrder(const Replacements& replacements) {
  const Pod& pod = *replacements.pods.front();
  const PodSpec& spec = *pod.spec;
  const auto request = [&](const char* name) {
    return spec.requests.contains(name) ? spec.requests.at(name) : 0;
  };
  const bool choosy = !spec.nodeSelector.empty() || !spec.nodeAffinity.empty() ||
                      !spec.antiAffinity.empty() || !spec.hostPorts.empty() || !pod.claims.empty();
  return std::tuple(replacements.entry->serving > 0, choosy, request("memory"), request("cpu"));
}

Names closedNodes(const PreflightInput& input) {
  Names closed = input.leaving;
  closed.insert(input.unusable.begin(), input.unusable.end());
  return closed;
}

class RoomCheck {
 public:
  explicit RoomCheck(Analysis& analysis)
      : analysis_(analysis),
        model_(analysis.snapshot, closedNodes(analysis.input),
               imagineNodes(analysis.snapshot, analysis.input)) {}

  void run() {
    for (MovingWorkload& entry : analysis_.moving) checkSurge(entry);
    for (const auto& [key, pod] : analysis_.snapshot.pods) {
      if (analysis_.input.leaving.contains(pod.node)) model_.remove(pod, pod.node);
    }
    const Names closed = closedNodes(analysis_.input);
    for (const MovingWorkload& entry : analysis_.moving) {
      if (Replacements replacements = replacementsOf(entry, closed); !replacements.pods.empty())
        replacements_.push_back(std::move(replacements));
    }
    std::ranges::stable_sort(replacements_, std::greater{}, packingOrder);

    const std::vector<Replacements*> homeless = packAll();
    if (homeless.empty()) return;
    // A greedy packing proves nothing. What fails on the empty nodes, or in sum, is certain.
    takeBack();
    std::vector<const Replacements*> crowdedOut;
    for (Replacements* replacements : homeless) {
      Replacements alone{replacements->entry, replacements->pods};
      pack(alone);
      takeBack();
      if (alone.placed < alone.pods.size()) {
        reportMisfit(alone);
        replacements->pods.resize(alone.placed);
      } else {
        crowdedOut.push_back(replacements);
      }
    }
    if (crowdedOut.empty() || reportShortfall(crowdedOut)) return;
    for (const Replacements* replacements : crowdedOut) {
      analysis_.report(*replacements->entry->workload, Severity::warning, "tight-room",
                       "may find no room once the other pods have moved: it " + replacements->refusal.reason,
                       moreRoom, "size");
    }
  }

 private:
  static constexpr const char* moreRoom = "Add nodes, choose larger ones, or lower the requests.";

  void checkSurge(MovingWorkload& entry) {
    if (!entry.workload->canSurge()) return;
    const Method* judged = nullptr;
    std::string why;
    for (PlannedMove& planned : entry.moves) {
      if (planned.method != judged) why = whyNoSurge(planned);
      judged = planned.method;
      if (why.empty()) continue;
      planned.move = Move::evict;
      analysis_.report(*entry.workload, Severity::note, "no-surge", "cannot run an extra pod, because " + why,
                       "Each pod is evicted first, and its replacement waited for.");
    }
  }

  std::string whyNoSurge(const PlannedMove& planned) const {
    const Pod& pod = *planned.pod;
    if (planned.move == Move::evict && !planned.method->chosenByUser) return planned.method->whyNoSurge;
    if (planned.move != Move::surge || Detachment::of(pod)) return {};
    if (const Quota* quota = exhaustedQuota(analysis_.snapshot, pod, 1)) {
      return fmt::format("quota {}/{} has no room for it", quota->ns, quota->name);
    }
    // An autoscaler can add a node, but not a zone.
    const bool onlyPerNode = std::ranges::all_of(
        pod.spec->antiAffinity, [](const AffinityTerm& term) { return term.topologyKey == keys::hostname; });
    if ((pod.spec->antiAffinity.empty() && pod.spec->hostPorts.empty()) ||
        (analysis_.input.mayGrow && onlyPerNode)) {
      return {};
    }
    const Fit fit = model_.place(pod);
    const bool taken = fit.obstacle == Obstacle::antiAffinity || fit.obstacle == Obstacle::hostPort;
    return taken ? "that pod " + fit.reason : "";
  }

  void pack(Replacements& replacements) {
    for (; replacements.placed < replacements.pods.size(); ++replacements.placed) {
      const Pod& pod = *replacements.pods[replacements.placed];
      replacements.refusal = model_.place(pod);
      if (!replacements.refusal.fits()) return;
      model_.add(pod, replacements.refusal.node);
      placements_.emplace_back(&pod, replacements.refusal.node);
    }
  }

  // Returns those that did not fit. A pod with an affinity gets another turn once others have moved.
  std::vector<Replacements*> packAll() {
    std::vector<Replacements*> open;
    open.reserve(replacements_.size());
    for (Replacements& replacements : replacements_) open.push_back(&replacements);
    for (bool first = true, progress = true; progress; first = false) {
      const size_t before = placements_.size();
      for (Replacements* replacements : open) {
        if (first || replacements->refusal.obstacle == Obstacle::affinity) pack(*replacements);
      }
      std::erase_if(open, [](const Replacements* replacements) {
        return replacements->placed == replacements->pods.size();
      });
      progress = placements_.size() > before;
    }
    return open;
  }

  void takeBack() {
    for (const auto& [pod, node] : placements_) model_.remove(*pod, node);
    placements_.clear();
  }

  bool mayBlockForRoom(const MovingWorkload& entry, const Pod& pod) const {
    return !analysis_.input.mayGrow && entry.serving > 0 && pod.phase != PodPhase::pending &&
           pod.spec->defaultScheduler && !pod.spec->runsToCompletion;
  }

  bool followsMovingPods(const Pod& pod) const {
    return std::ranges::any_of(pod.spec->affinity, [&](const AffinityTerm& term) {
      return term.pods && std::ranges::any_of(replacements_, [&](const Replacements& other) {
               return term.pods->matches(other.entry->moves.front().pod->labels);
             });
    });
  }

  // The user has said what to do with it, and its operator may well make a new volume.
  bool givesUpLocalVolume(const MovingWorkload& entry, const Pod& pod) const {
    return entry.moves.front().method->chosenByUser && std::ranges::any_of(pod.claims, [&](const auto& name) {
             const Claim* claim = lookUp(analysis_.snapshot.claims, pod.ns + "/" + name);
             const Volume* volume =
                 claim != nullptr ? lookUp(analysis_.snapshot.volumes, claim->volume) : nullptr;
             return volume != nullptr && volume->local;
           });
  }

  bool isCertain(const Replacements& alone) const {
    const Pod& pod = *alone.pods[alone.placed];
    const Obstacle obstacle = alone.refusal.obstacle;
    if (obstacle == Obstacle::volume && givesUpLocalVolume(*alone.entry, pod)) return false;
    if (!isLackOfRoom(obstacle)) return pod.spec->defaultScheduler;
    if (!mayBlockForRoom(*alone.entry, pod) || obstacle == Obstacle::spread) return false;
    if (obstacle >= Obstacle::affinity && followsMovingPods(pod)) return false;
    // However pods that are alike are placed, the same number fits.
    return std::all_of(alone.pods.begin(), alone.pods.begin() + static_cast<long>(alone.placed),
                       [&](const Pod* other) {
                         return other->spec->requests == pod.spec->requests && other->spec->affinity.empty();
                       });
  }

  std::string wayPast(const Pod& pod, Obstacle obstacle) const {
    const auto& expected = analysis_.input.expected;
    for (const auto& key : expected.forecast ? expected.forecast->perPoolLabels : Names{}) {
      const bool selected = pod.spec->nodeSelector.contains(key) ||
                            std::ranges::any_of(pod.spec->nodeAffinity,
                                                [&](const NodeTerm& t) { return t.labels.mentions(key); });
      if (obstacle != Obstacle::nodeLabels || !selected) continue;
      return fmt::format(
          "Each new pool has another {}. Select on {}={} instead, which outlives replacements.", key,
          keys::pool, expected.logicalName);
    }
    switch (obstacle) {
      case Obstacle::nodeLabels:
        return "Give the new nodes that label, or change the pod's selector.";
      case Obstacle::taint:
        return "Remove the taint, or let the pod tolerate it.";
      case Obstacle::volume:
        return "Keep a node where the volume is, or move its data.";
      case Obstacle::resources:
        return moreRoom;
      case Obstacle::noNode:
      case Obstacle::hostPort:
        return "Add nodes.";
      default:
        return "Add nodes or zones, or relax the pod's rule.";
    }
  }

  void reportMisfit(const Replacements& alone) {
    const Pod& pod = *alone.pods[alone.placed];
    const Obstacle obstacle = alone.refusal.obstacle;
    const char* input = obstacle == Obstacle::nodeLabels ? "labels"
                        : obstacle == Obstacle::taint    ? "taints"
                                                         : "";
    const Severity severity = isCertain(alone) ? Severity::blocker : Severity::warning;
    if (alone.placed == 0 || !isLackOfRoom(obstacle)) {
      analysis_.report(*alone.entry->workload, severity, "no-fit",
                       "fits no node that will remain: it " + alone.refusal.reason, wayPast(pod, obstacle),
                       input);
      return;
    }
    analysis_.report(*alone.entry->workload, severity, "no-room",
                     fmt::format("only {} of its {} to move will fit: the next {}", alone.placed,
                                 counted(std::ssize(alone.pods), "pod"), alone.refusal.reason),
                     wayPast(pod, obstacle), "size");
  }

  // Compares the pods' requests with what is free: for all pods, and then for each group that selects the
  // same nodes as a pod that was crowded out.
  bool reportShortfall(const std::vector<const Replacements*>& crowdedOut) {
    if (reportShortfallOf(nullptr)) return true;
    constexpr size_t mostGroups = 20;
    std::vector<const PodSpec*> groups;
    for (const Replacements* replacements : crowdedOut) {
      const PodSpec& spec = *replacements->pods.front()->spec;
      if (std::ranges::any_of(groups, [&](const PodSpec* other) { return selectAlike(spec, *other); }))
        continue;
      if (reportShortfallOf(&spec)) return true;
      groups.push_back(&spec);
      if (groups.size() == mostGroups) break;
    }
    return false;
  }

  static bool selectAlike(const PodSpec& a, const PodSpec& b) {
    return a.nodeSelector == b.nodeSelector && a.nodeAffinity == b.nodeAffinity &&
           a.tolerations == b.tolerations;
  }

  bool reportShortfallOf(const PodSpec* group) {
    std::vector<const Pod*> pods;
    Resources needed;
    for (const Replacements& replacements : replacements_) {
      for (const Pod* pod : replacements.pods) {
        if (!mayBlockForRoom(*replacements.entry, *pod) ||
            (group != nullptr && !selectAlike(*group, *pod->spec)))
          continue;
        pods.push_back(pod);
        ++needed["pods"];
        for (const auto& [name, amount] : pod->spec->requests) needed[name] += amount;
      }
    }
    std::vector<std::string> shortfalls;
    for (const auto& [name, amount] : needed) {
      const int64_t free = model_.freeFor(pods, name);
      if (amount <= free) continue;
      shortfalls.push_back(fmt::format("{} {} where {} will be free", formatQuantity(name, amount),
                                       name == "pods" ? "pod slots" : "of " + name,
                                       formatQuantity(name, free)));
    }
    if (shortfalls.empty()) return false;
    const std::string& pool = analysis_.input.expected.logicalName;
    analysis_.findings.push_back(
        {Severity::blocker, "no-room", pool.empty() ? "the remaining nodes" : "pool " + pool,
         fmt::format("{} to move need {}", counted(std::ssize(pods), "pod"), join(shortfalls, ", and ")),
         moreRoom, "size"});
    return true;
  }

  Analysis& analysis_;
  FitModel model_;
  std::vector<Replacements> replacements_;
  std::vector<std::pair<const Pod*, std::string>> placements_;
};

}  // namespace

void checkRoom(Analysis& analysis) {
  if (!analysis.moving.empty()) RoomCheck(analysis).run();
}

}  // namespace snp::preflight
