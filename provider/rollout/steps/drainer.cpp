#include "rollout/steps/drainer.h"

#include <algorithm>

#include "base/text.h"
#include "model/detachment.h"
#include "plan/moving/mover.h"
#include "plan/removal/deregistration.h"
#include "rollout/steps/node_events.h"

namespace snp {
namespace {

// Past this, the rest of a step's actions would rest on an old view of the cluster.
constexpr Duration longestStep = 1s;
// Each step weighs the whole cluster, and a big one changes all the time. Resting lets changes pile up.
constexpr int restPerThought = 9;
constexpr Duration longestRest = 1s;

// A write that meets a changed or vanished object is planned again from what is there now.
Result<> unlessOvertaken(const Result<>& written) {
  return failedWith(written, ErrorKind::conflict) || failedWith(written, ErrorKind::notFound) ? Result<>()
                                                                                              : written;
}

class Drainer {
 public:
  Drainer(Run& run, Drain drain, const DrainUpdate& update)
      : run_(run),
        cluster_(run.cluster()),
        drain_(std::move(drain)),
        update_(update),
        mover_(run.settings(), run.lineage()),
        progressAt_(run.clock().now()) {
    drain_.lineage = run.lineage();
    drain_.self = findSelf(run.snapshot());
  }

  Result<> drain(const LastWrite& lastWrite) {
    for (Duration patience = 0s;;) {
      SNP_TRY(run_.observe(patience));
      if (!cluster_.current()) {
        if (departure_) departure_->interrupt();
        run_.show("the cluster does not answer", nullptr);
        patience = 500ms;
        continue;
      }
      auto step = decide(false);
      if (step && step->done())
        step = cluster_.load(Cluster::Scope::everything).and_then([&] { return decide(true); });
      if (!step) return fail(step.error());
      if (step->done()) {
        SNP_LET(wrote, lastWrite ? lastWrite() : Result<bool>(false));
        if (!wrote) return run_.mayGoOn();
        patience = 0s;
        continue;
      }
      SNP_TRY(judge(*step));
      SNP_TRY(carryOut(step->actions));
      const Duration rest = std::min(restPerThought * std::exchange(thought_, 0s), longestRest);
      if (rest > 0s) run_.clock().sleep(rest);
      patience = (step->actions.empty() ? step->lookAgainIn : 10ms) - rest;
    }
  }

  Result<> operator()(const NodePatch& patch) { return unlessOvertaken(patchAndAnnounce(cluster_, patch)); }

  Result<> operator()(const Detach& detach) {
    return patchPod(detach.patch, "Surging",
                    "Detached from its ReplicaSet; it is evicted once its replacement is ready");
  }

  Result<> operator()(const Reattach& reattach) {
    return patchPod(reattach.patch, "Reattached", "Given back to its ReplicaSet");
  }

  Result<> operator()(const Evict& evict) {
    using Kind = EvictionAnswer::Kind;
    // One Event for each move spares the API server, and a surge has had its own.
    const Pod* pod = lookUp(run_.snapshot().pods, evict.pod.key());
    const bool announced = pod != nullptr && Detachment::of(*pod);
    const auto answer = evict.pastBudget ? cluster_.deletePod(evict.pod).map([] { return EvictionAnswer{}; })
                                         : cluster_.evict(evict.pod, evict.atVersion);
    if (!answer) return failWhile("cannot evict " + evict.pod.key(), answer.error());
    if (answer->kind == Kind::started || answer->kind == Kind::gone) {
      mover_.evictionStarted(evict.pod);
      if (!announced) announce(evict.pod, "Evicted", "Evicted, since its node is to be removed");
    } else if (answer->kind != Kind::changed) {
      mover_.evictionRefused(evict.pod, answer->message, answer->kind == Kind::budget, run_.clock().now());
    }
    return {};
  }

  Result<> operator()(const Fence& fence) {
    const auto created = cluster_.createFence(fence);
    if (created) return {};
    return fail(
        ErrorKind::blocked,
        "the pods {} in {} tolerate a cordon, and the placeholder pod that keeps them off the old nodes was "
        "refused: {}. Allow pods to be created in kube-system, or narrow those pods' tolerations.",
        fence.pods.text(), fence.podNamespace, created.error().message);
  }

  Result<> operator()(const RemoveFence& fence) { return cluster_.deletePod(fence.pod); }

  Result<> operator()(const AskReplicas& question) {
    SNP_LET(replicas, cluster_.replicasOf(question.ns, question.owner));
    mover_.ownerWants(question.owner, replicas);
    return {};
  }

 private:
  Result<Step> decide(bool certain) {
    SNP_TRY(update_(drain_, certain));
    const Instant now = run_.clock().now();
    Step step = mover_.next(run_.snapshot(), drain_, now, run_.clock().wallNow());
    thought_ = run_.clock().now() - now;
    if (!step.done()) {
      if (departure_) departure_->interrupt();
      return step;
    }
    // Those nodes stay, so there is no departure to prepare.
    if (drain_.onlyPods) return step;
    // Nodes that were empty at first are owed a soak once a pod has had to be moved off them.
    if (!departure_ || soakOwed() > soak_) beginSoak();
    return departure_->next(run_.snapshot(), drain_, now);
  }

  Duration soakOwed() const { return mover_.hasWorkloads() && !drain_.goingBack ? run_.settings().soak : 0s; }

  void beginSoak() {
    soak_ = soakOwed();
    departure_.emplace(run_.settings(), soak_);
    mover_.soakBegins();
    progressAt_ = run_.clock().now() + std::max(soak_, run_.settings().deregisterDelay);
    if (soak_ > 0s) run_.phase("Soaking for " + formatDuration(soak_));
  }

  Result<> judge(const Step& step) {
    if (step.failure) return fail(*step.failure);
    const Instant now = run_.clock().now();
    mostRemaining_ = std::max(mostRemaining_, step.remaining);
    if (step.remaining < fewestRemaining_.value_or(step.remaining + 1)) {
      fewestRemaining_ = step.remaining;
      progressAt_ = std::max(progressAt_, now);
    }
    const Wait* wait = step.waits.empty() ? nullptr : &step.waits.front();
    if (now - progressAt_ >= run_.settings().timeout) {
      const auto advised = std::ranges::find_if(step.waits, [](const Wait& w) { return !w.wayOn.empty(); });
      if (advised != step.waits.end()) wait = &*advised;
      return fail(ErrorKind::blocked, "no progress for {} (rollout.timeout){}",
                  formatDuration(run_.settings().timeout),
                  wait != nullptr ? ": " + wait->error().message : ".");
    }
    run_.journal().progress(mostRemaining_ - step.remaining, mostRemaining_);
    run_.show(fmt::format("{} of {} moved", mostRemaining_ - step.remaining, counted(mostRemaining_, "pod")),
              wait);
    return {};
  }

  Result<> carryOut(const std::vector<Action>& actions) {
    const Instant start = run_.clock().now();
    for (const auto& action : actions) {
      SNP_TRY(run_.mayGoOn());
      if (&action != &actions.front() && run_.clock().now() - start > longestStep) break;
      SNP_TRY(std::visit(*this, action));
    }
    return {};
  }

  Result<> patchPod(const PodPatch& patch, const char* reason, const char* message) {
    const auto patched = cluster_.patchPod(patch);
    if (patched) announce(patch.pod, reason, message);
    return unlessOvertaken(patched);
  }

  void announce(const PodName& pod, const char* reason, const char* message) {
    cluster_.announce({"Pod", pod.ns, pod.name, pod.uid, reason, message});
  }

  Run& run_;
  Cluster& cluster_;
  Drain drain_;
  const DrainUpdate& update_;
  Mover mover_;
  std::optional<Deregistration> departure_;
  Duration soak_ = 0s;
  Duration thought_ = 0s;  // how long the mover took over its last step
  Instant progressAt_;
  int mostRemaining_ = 0;
  std::optional<int> fewestRemaining_;
};

}  // namespace

Result<> emptyNodes(Run& run, Drain drain, const DrainUpdate& update, const LastWrite& lastWrite) {
  return Drainer(run, std::move(drain), update).drain(lastWrite);
}

Result<> stopPodsOn(Run& run, const Names& nodes) {
  SNP_TRY(run.mark(nodes, [](const Node&, NodeMarks& marks) { marks.cordoned = true; }));
  std::vector<PodName> pods;
  Duration longestGrace = 0s;
  for (const auto& [uid, workload] : groupWorkloads(run.snapshot())) {
    for (const Pod* pod : workload.pods) {
      const Node* node = nodes.contains(pod->node) ? lookUp(run.snapshot().nodes, pod->node) : nullptr;
      if (workload.staysOnNode || node == nullptr || !node->ready) continue;
      pods.push_back(PodName::of(*pod));
      longestGrace = std::max(longestGrace, pod->spec->gracePeriod);
    }
  }
  std::vector<PodName> stopping;
  for (const auto& pod : pods) {
    SNP_TRY(run.mayGoOn());
    // No budget can be met without nodes, and a pod that we may not stop ends with its machine.
    const auto evicted = run.cluster().evict(pod, "");
    if ((evicted && evicted->kind == EvictionAnswer::Kind::started) || run.cluster().deletePod(pod))
      stopping.push_back(pod);
  }
  const Instant end = run.clock().now() + std::min<Duration>(longestGrace + 10s, run.settings().timeout / 2);
  return run.await([&]() -> Result<std::optional<Wait>> {
    for (const auto& name : stopping) {
      const Pod* pod = lookUp(run.snapshot().pods, name.key());
      if (pod != nullptr && pod->uid == name.uid && run.clock().now() < end)
        return Wait{name.key() + " to stop"};
    }
    return std::nullopt;
  });
}

}  // namespace snp
