#include <algorithm>
#include <random>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/preflight/analysis.h"
#include "plan/preflight/misfit_advice.h"
#include "plan/scheduling/fit.h"

namespace snp::preflight {
namespace {

using Obstacle = Fit::Obstacle;

// The pods are packed in so many random orders, as far as that takes no more than so many placements.
constexpr size_t mostTrials = 200;
constexpr size_t mostTrialPlacements = 20'000;
constexpr size_t trialsWithNoContest = 3;

// The replacements that one workload needs room for.
struct Replacements {
  const MovingWorkload* entry;
  std::vector<const Pod*> pods;
  size_t placed = 0;
  Fit refusal;  // of pods[placed]
};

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

// Those that no node has taken, and those that an ordered StatefulSet starts after them.
std::vector<const Pod*> podsWaitingForRoom(const Table<Workload>& workloads) {
  std::vector<const Pod*> waiting;
  for (const auto& [uid, workload] : workloads) {
    const auto isWaiting = [](const Pod* pod) {
      return pod->node.empty() && !pod->terminating() && pod->reason() != "SchedulingGated";
    };
    if (workload.staysOnNode || std::ranges::none_of(workload.pods, isWaiting)) continue;
    // A detached pod stands for its replacement already.
    if (std::ranges::any_of(workload.pods, [](const Pod* pod) { return Detachment::of(*pod).has_value(); }))
      continue;
    std::ranges::copy_if(workload.pods, std::back_inserter(waiting), isWaiting);
    const int64_t toCome =
        workload.controller != nullptr ? workload.controller->replicas - std::ssize(workload.pods) : 0;
    waiting.insert(waiting.end(), static_cast<size_t>(std::max<int64_t>(0, toCome)), workload.pods.back());
  }
  return waiting;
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

class RoomCheck {
 public:
  explicit RoomCheck(Analysis& analysis)
      : analysis_(analysis),
        model_(analysis.snapshot, analysis.closed, analysis.newNodes,
               [&analysis](const Pod& pod) { return !analysis.input.leaving.contains(pod.node); }) {}

  void run() {
    for (const MovingWorkload& entry : analysis_.moving) {
      Replacements replacements = replacementsOf(entry, analysis_.closed);
      for (const Pod*& pod : replacements.pods) pod = asAdmitted(entry, *pod);
      if (!replacements.pods.empty()) replacements_.push_back(std::move(replacements));
    }
    std::ranges::stable_sort(replacements_, std::greater{}, packingOrder);

    if (analysis_.input.batches > 1 && !replacements_.empty()) checkPodsThatWait();
    const std::vector<Replacements*> homeless = packAll();
    if (homeless.empty() && placements_.size() > mostTrialPlacements) return;
    takeBack();
    if (homeless.empty()) return tryOtherOrders();
    // A greedy packing proves nothing. What fails on the empty nodes, or in sum, is certain.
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
    for (const Replacements* replacements : crowdedOut) reportTightRoom(*replacements, replacements->refusal);
  }

 private:
  // A template, a LimitRange or a sidecar injector can have changed since the pod was made.
  const Pod* asAdmitted(const MovingWorkload& entry, const Pod& pod) {
    if (!entry.nextSpec || *entry.nextSpec == *pod.spec) return &pod;
    Pod& next = admittedPods_.emplace_back(pod);
    next.spec = entry.nextSpec;
    return &next;
  }

  void reportTightRoom(const Replacements& replacements, const Fit& refusal) {
    analysis_.report(*replacements.entry, codes::tightRoom,
                     "may find no room once the other pods have moved: it " + refusal.reason, moreRoom,
                     "size");
  }

  // The packing shows only the end. On the way there, such a pod takes the room that a batch needs.
  void checkPodsThatWait() {
    for (const Pod* pod : podsWaitingForRoom(analysis_.workloads)) {
      if (pod->reason() != "Unschedulable" || !model_.place(*pod).fits()) continue;
      analysis_.findings.push_back({codes::tightRoom, pod->key(),
                                    "it waits for a node, and may take the room that a batch's pods need",
                                    "Add nodes first, or raise rollout.maxSurge.", "size"});
      return;
    }
  }

  using PodInTurn = std::pair<const Replacements*, const Pod*>;  // with null, a pod that we do not move

  // Workloads move side by side, and the scheduler weighs more than we know. So that one packing fits is
  // not enough.
  void tryOtherOrders() {
    std::vector<PodInTurn> pods;
    for (const Replacements& replacements : replacements_) {
      for (const Pod* pod : replacements.pods) pods.emplace_back(&replacements, pod);
    }
    if (pods.empty()) return;
    for (const Pod* pod : podsWaitingForRoom(analysis_.workloads)) pods.emplace_back(nullptr, pod);
    std::minstd_rand dice;  // NOLINT(bugprone-random-generator-seed): the same cluster gets the same verdict
    bool contested = false;
    for (size_t trial = 0; trial < std::min(mostTrials, mostTrialPlacements / pods.size()); ++trial) {
      if (trial == trialsWithNoContest && !contested) return;
      std::ranges::shuffle(pods, dice);
      std::ranges::stable_sort(pods, std::greater{},
                               [](const PodInTurn& pod) { return pod.second->spec->priority; });
      // Those that wait now mostly get the new nodes before anything moves.
      if (trial % 2 == 0)
        std::ranges::stable_partition(pods, [](const PodInTurn& pod) { return pod.first == nullptr; });
      contested |= packInTurn(pods, dice);
      takeBack();
    }
  }

  // Returns whether any pod found a node taken. One that finds none tries again after the others.
  bool packInTurn(std::vector<PodInTurn> waiting, std::minstd_rand& dice) {
    bool contested = false;
    for (size_t before = 0; before != waiting.size();) {
      before = waiting.size();
      std::erase_if(waiting, [&](const PodInTurn& entry) {
        const Fit fit = model_.place(*entry.second, &dice);
        contested |= fit.contested;
        if (fit.fits()) put(*entry.second, fit.node);
        return fit.fits();
      });
    }
    for (const auto& [replacements, pod] : waiting) {
      if (replacements != nullptr) reportTightRoom(*replacements, model_.place(*pod));
    }
    return contested;
  }

  void put(const Pod& pod, const std::string& node) {
    model_.add(pod, node);
    placements_.emplace_back(&pod, node);
  }

  void pack(Replacements& replacements) {
    for (; replacements.placed < replacements.pods.size(); ++replacements.placed) {
      const Pod& pod = *replacements.pods[replacements.placed];
      replacements.refusal = model_.place(pod);
      if (!replacements.refusal.fits()) return;
      put(pod, replacements.refusal.node);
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
    if (alone.refusal.isMismatch()) return true;
    if (!mayBlockForRoom(*alone.entry, pod) || obstacle == Obstacle::spread) return false;
    if (obstacle >= Obstacle::affinity && followsMovingPods(pod)) return false;
    // However pods that are alike are placed, the same number fits.
    return std::all_of(alone.pods.begin(), alone.pods.begin() + static_cast<long>(alone.placed),
                       [&](const Pod* other) {
                         return other->spec->requests == pod.spec->requests && other->spec->affinity.empty();
                       });
  }

  void reportMisfit(const Replacements& alone) {
    const Pod& pod = *alone.pods[alone.placed];
    const Obstacle obstacle = alone.refusal.obstacle;
    if (alone.entry->dependsOnZone && alone.refusal.isMismatch()) return;
    const std::string wayOn = wayPast(obstacle, *pod.spec, analysis_.input.expected);
    const bool certain = isCertain(alone);
    // Consent gives up a pod that no node is meant for. The run still waits for one that only lacks room.
    const bool isGivenUp =
        alone.refusal.isMismatch() && std::ranges::all_of(alone.entry->moves, &PlannedMove::stopsFirst);
    if (alone.placed == 0 || alone.refusal.isMismatch()) {
      const Workload& workload = *alone.entry->workload;
      Finding finding =
          findingOn(workload, isGivenUp ? alone.entry->moves.front().method->consent : Consent{},
                    certain ? codes::noFit : codes::mayNotFit,
                    "fits no node that will remain: it " + alone.refusal.reason, wayOn);
      finding.input = inputBehind(obstacle);
      analysis_.report(workload, std::move(finding));
      return;
    }
    analysis_.report(*alone.entry, certain ? codes::noRoom : codes::mayNotFit,
                     fmt::format("only {} of its {} to move will fit: the next {}", alone.placed,
                                 counted(std::ssize(alone.pods), "pod"), alone.refusal.reason),
                     wayOn, "size");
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
      if (amount <= free || isDynamicResource(analysis_.snapshot, name)) continue;
      shortfalls.push_back(fmt::format("{} {} where {} will be free", formatQuantity(name, amount),
                                       name == "pods" ? "pod slots" : "of " + name,
                                       formatQuantity(name, free)));
    }
    if (shortfalls.empty()) return false;
    const std::string& pool = analysis_.input.expected.logicalName;
    analysis_.findings.push_back(
        {codes::noRoom, pool.empty() ? "the remaining nodes" : "pool " + pool,
         fmt::format("{} to move need {}", counted(std::ssize(pods), "pod"), join(shortfalls, ", and ")),
         moreRoom, "size"});
    return true;
  }

  Analysis& analysis_;
  std::deque<Pod> admittedPods_;
  FitModel model_;
  std::vector<Replacements> replacements_;
  std::vector<std::pair<const Pod*, std::string>> placements_;
};

}  // namespace

void checkRoom(Analysis& analysis) {
  if (!analysis.moving.empty()) RoomCheck(analysis).run();
}

}  // namespace snp::preflight
