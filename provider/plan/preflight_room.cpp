#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "model/keys.h"
#include "plan/fit.h"
#include "plan/preflight_nodes.h"
#include "plan/preflight_survey.h"

namespace snp::preflight {
namespace {

using Obstacle = Fit::Obstacle;

// The replacements that one workload needs room for.
struct Demand {
  const MovingWorkload* entry;
  std::vector<const Pod*> pods;
  size_t placed = 0;
  Fit refusal;  // of pods[placed]
};

bool isLackOfRoom(Obstacle obstacle) {
  return obstacle != Obstacle::nodeLabels && obstacle != Obstacle::taint && obstacle != Obstacle::volume;
}

bool isReplaced(const Workload& workload, const Departure& departure) {
  const Method& method = *departure.method;
  if (workload.kind == "Pod" || departure.move == Move::leave || method.nodeBound) return false;
  if (method.blocker && method.blocker->code == "local-volume") return false;
  return departure.move != Move::wait || method.evictAfter || workload.controller != nullptr;
}

// A stopped run can leave a Deployment more pods than it wants. Those on open nodes need no replacing.
int64_t surplusOf(const Workload& workload, const Names& closed) {
  if (!workload.isDeployment() || workload.controller->updating) return 0;
  int64_t staying = 0;
  int64_t going = 0;
  for (const Pod* pod : workload.pods) {
    if (pod->node.empty() || pod->terminating()) continue;
    if (!closed.contains(pod->node)) {
      ++staying;
    } else if (!Detachment::of(*pod)) {
      ++going;
    }
  }
  return std::clamp<int64_t>(staying + going - workload.controller->replicas, 0, staying);
}

Demand demandOf(const MovingWorkload& entry, const Names& closed) {
  const Workload& workload = *entry.workload;
  // A detached pod needs room only while its replacement has no node.
  const auto scheduled = std::ranges::count_if(workload.pods, [](const Pod* pod) {
    return !pod->node.empty() && !pod->terminating() && !Detachment::of(*pod);
  });
  int64_t missing = workload.controller != nullptr ? workload.controller->replicas - scheduled : 0;
  Demand demand{&entry, {}};
  for (const Departure& departure : entry.departures) {
    if (!isReplaced(workload, departure)) continue;
    if (!Detachment::of(*departure.pod) || missing-- > 0) demand.pods.push_back(departure.pod);
  }
  // Pods that never started are the first to go without.
  std::ranges::stable_partition(demand.pods, [](const Pod* pod) { return pod->phase != PodPhase::pending; });
  demand.pods.resize(
      static_cast<size_t>(std::max<int64_t>(0, std::ssize(demand.pods) - surplusOf(workload, closed))));
  return demand;
}

// The pods with the fewest choices go first, then the largest.
auto packingOrder(const Demand& demand) {
  const Pod& pod = *demand.pods.front();
  const PodSpec& spec = *pod.spec;
  const auto request = [&](const char* name) {
    return spec.requests.contains(name) ? spec.requests.at(name) : 0;
  };
  const bool choosy = !spec.nodeSelector.empty() || !spec.nodeAffinity.empty() ||
                      !spec.antiAffinity.empty() || !spec.hostPorts.empty() || !pod.claims.empty();
  return std::tuple(demand.entry->serving > 0, choosy, request("memory"), request("cpu"));
}

Names closedNodes(const PreflightInput& input) {
  Names closed = input.leaving;
  closed.insert(input.unusable.begin(), input.unusable.end());
  return closed;
}

class RoomCheck {
 public:
  explicit RoomCheck(Survey& survey)
      : survey_(survey),
        model_(survey.snapshot, closedNodes(survey.input), imagineNodes(survey.snapshot, survey.input)) {}

  void run() {
    for (MovingWorkload& entry : survey_.moving) checkSurge(entry);
    for (const auto& [key, pod] : survey_.snapshot.pods) {
      if (survey_.input.leaving.contains(pod.node)) model_.remove(pod, pod.node);
    }
    const Names closed = closedNodes(survey_.input);
    for (const MovingWorkload& entry : survey_.moving) {
      if (Demand demand = demandOf(entry, closed); !demand.pods.empty())
        demands_.push_back(std::move(demand));
    }
    std::ranges::stable_sort(demands_, std::greater{}, packingOrder);

    const std::vector<Demand*> homeless = packAll();
    if (homeless.empty()) return;
    // A greedy packing proves nothing. What fails on the empty nodes, or in sum, is certain.
    takeBack();
    std::vector<const Demand*> crowdedOut;
    for (Demand* demand : homeless) {
      Demand alone{demand->entry, demand->pods};
      pack(alone);
      takeBack();
      if (alone.placed < alone.pods.size()) {
        reportMisfit(alone);
        demand->pods.resize(alone.placed);
      } else {
        crowdedOut.push_back(demand);
      }
    }
    if (crowdedOut.empty() || reportShortfall(crowdedOut)) return;
    for (const Demand* demand : crowdedOut) {
      survey_.report(*demand->entry->workload, Severity::warning, "tight-room",
                     "may find no room once the other pods have moved: it " + demand->refusal.reason,
                     moreRoom, "size");
    }
  }

 private:
  static constexpr const char* moreRoom = "Add nodes, choose larger ones, or lower the requests.";

  void checkSurge(MovingWorkload& entry) {
    if (!entry.workload->isDeployment()) return;
    const Method* judged = nullptr;
    std::string why;
    for (Departure& departure : entry.departures) {
      if (departure.method != judged) why = whyNoSurge(departure);
      judged = departure.method;
      if (why.empty()) continue;
      departure.move = Move::evict;
      survey_.report(*entry.workload, Severity::note, "no-surge", "cannot run an extra pod, because " + why,
                     "Each pod is evicted first, and its replacement waited for.");
    }
  }

  std::string whyNoSurge(const Departure& departure) const {
    const Pod& pod = *departure.pod;
    if (departure.move == Move::evict && !departure.method->chosenByUser) return departure.method->whyNoSurge;
    if (departure.move != Move::surge || Detachment::of(pod)) return {};
    if (const Quota* quota = exhaustedQuota(survey_.snapshot, pod, 1)) {
      return fmt::format("quota {}/{} has no room for it", quota->ns, quota->name);
    }
    // An autoscaler can add a node, but not a zone.
    const bool onlyPerNode = std::ranges::all_of(
        pod.spec->antiAffinity, [](const AffinityTerm& term) { return term.topologyKey == keys::hostname; });
    if ((pod.spec->antiAffinity.empty() && pod.spec->hostPorts.empty()) ||
        (survey_.input.mayGrow && onlyPerNode)) {
      return {};
    }
    const Fit fit = model_.place(pod);
    const bool taken = fit.obstacle == Obstacle::antiAffinity || fit.obstacle == Obstacle::hostPort;
    return taken ? "that pod " + fit.reason : "";
  }

  void pack(Demand& demand) {
    for (; demand.placed < demand.pods.size(); ++demand.placed) {
      const Pod& pod = *demand.pods[demand.placed];
      demand.refusal = model_.place(pod);
      if (!demand.refusal.fits()) return;
      model_.add(pod, demand.refusal.node);
      placements_.emplace_back(&pod, demand.refusal.node);
    }
  }

  // Returns those that did not fit. A pod with an affinity gets another turn once others have moved.
  std::vector<Demand*> packAll() {
    std::vector<Demand*> open;
    open.reserve(demands_.size());
    for (Demand& demand : demands_) open.push_back(&demand);
    for (bool first = true, progress = true; progress; first = false) {
      const size_t before = placements_.size();
      for (Demand* demand : open) {
        if (first || demand->refusal.obstacle == Obstacle::affinity) pack(*demand);
      }
      std::erase_if(open, [](const Demand* demand) { return demand->placed == demand->pods.size(); });
      progress = placements_.size() > before;
    }
    return open;
  }

  void takeBack() {
    for (const auto& [pod, node] : placements_) model_.remove(*pod, node);
    placements_.clear();
  }

  bool mayBlockForRoom(const MovingWorkload& entry, const Pod& pod) const {
    return !survey_.input.mayGrow && entry.serving > 0 && pod.phase != PodPhase::pending &&
           pod.spec->defaultScheduler && !pod.spec->runsToCompletion;
  }

  bool followsMovingPods(const Pod& pod) const {
    return std::ranges::any_of(pod.spec->affinity, [&](const AffinityTerm& term) {
      return term.pods && std::ranges::any_of(demands_, [&](const Demand& other) {
               return term.pods->matches(other.entry->departures.front().pod->labels);
             });
    });
  }

  // The user has said what to do with it, and its operator may well make a new volume.
  bool givesUpLocalVolume(const MovingWorkload& entry, const Pod& pod) const {
    return entry.departures.front().method->chosenByUser &&
           std::ranges::any_of(pod.claims, [&](const auto& name) {
             const Claim* claim = lookUp(survey_.snapshot.claims, pod.ns + "/" + name);
             const Volume* volume =
                 claim != nullptr ? lookUp(survey_.snapshot.volumes, claim->volume) : nullptr;
             return volume != nullptr && volume->local;
           });
  }

  bool isCertain(const Demand& alone) const {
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
    const auto& expected = survey_.input.expected;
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

  void reportMisfit(const Demand& alone) {
    const Pod& pod = *alone.pods[alone.placed];
    const Obstacle obstacle = alone.refusal.obstacle;
    const char* input = obstacle == Obstacle::nodeLabels ? "labels"
                        : obstacle == Obstacle::taint    ? "taints"
                                                         : "";
    const Severity severity = isCertain(alone) ? Severity::blocker : Severity::warning;
    if (alone.placed == 0 || !isLackOfRoom(obstacle)) {
      survey_.report(*alone.entry->workload, severity, "no-fit",
                     "fits no node that will remain: it " + alone.refusal.reason, wayPast(pod, obstacle),
                     input);
      return;
    }
    survey_.report(*alone.entry->workload, severity, "no-room",
                   fmt::format("only {} of its {} to move will fit: the next {}", alone.placed,
                               counted(std::ssize(alone.pods), "pod"), alone.refusal.reason),
                   wayPast(pod, obstacle), "size");
  }

  // Compares the pods' requests with what is free: for all pods, and then for each group that selects the
  // same nodes as a pod that was crowded out.
  bool reportShortfall(const std::vector<const Demand*>& crowdedOut) {
    if (reportShortfallOf(nullptr)) return true;
    constexpr size_t mostGroups = 20;
    std::vector<const PodSpec*> groups;
    for (const Demand* demand : crowdedOut) {
      const PodSpec& spec = *demand->pods.front()->spec;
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
    for (const Demand& demand : demands_) {
      for (const Pod* pod : demand.pods) {
        if (!mayBlockForRoom(*demand.entry, *pod) || (group != nullptr && !selectAlike(*group, *pod->spec)))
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
    const std::string& pool = survey_.input.expected.logicalName;
    survey_.findings.push_back(
        {Severity::blocker, "no-room", pool.empty() ? "the remaining nodes" : "pool " + pool,
         fmt::format("{} to move need {}", counted(std::ssize(pods), "pod"), join(shortfalls, ", and ")),
         moreRoom, "size"});
    return true;
  }

  Survey& survey_;
  FitModel model_;
  std::vector<Demand> demands_;
  std::vector<std::pair<const Pod*, std::string>> placements_;
};

}  // namespace

void checkRoom(Survey& survey) {
  if (!survey.moving.empty()) RoomCheck(survey).run();
}

}  // namespace snp::preflight
