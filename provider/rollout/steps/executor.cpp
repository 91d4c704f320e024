#include "rollout/steps/executor.h"

#include "model/detachment.h"
#include "rollout/steps/node_events.h"

namespace snp {
namespace {

// Past this, the rest of a step's actions would rest on an old view of the cluster.
constexpr Duration longestStep = 1s;

// A write that meets a changed or vanished object is planned again from what is there now.
Result<> unlessOvertaken(const Result<>& written) {
  return failedWith(written, ErrorKind::conflict) || failedWith(written, ErrorKind::notFound) ? Result<>()
                                                                                              : written;
}

class Executor {
 public:
  Executor(Run& run, Mover& mover) : run_(run), cluster_(run.cluster()), mover_(mover) {}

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
  Mover& mover_;
};

}  // namespace

Result<> execute(Run& run, Mover& mover, const std::vector<Action>& actions) {
  Executor executor(run, mover);
  const Instant start = run.clock().now();
  for (const auto& action : actions) {
    SNP_TRY(run.mayGoOn());
    if (&action != &actions.front() && run.clock().now() - start > longestStep) break;
    SNP_TRY(std::visit(executor, action));
  }
  return {};
}

}  // namespace snp
