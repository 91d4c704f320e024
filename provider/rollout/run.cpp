#include "rollout/run.h"

#include <cstdlib>

#include "model/detachment.h"
#include "plan/moving/detaching.h"
#include "plan/moving/fences.h"
#include "rollout/steps/node_events.h"

namespace snp {
namespace {

constexpr int mostConflicts = 20;
// A wait with a way on gets a lasting line after this long.
constexpr Duration attentionAfter = 30s;

}  // namespace

Result<std::unique_ptr<Run>> Run::begin(const Context& context, Cluster& cluster,
                                        const RolloutSettings& settings, const Record& identity,
                                        const std::string& purpose) {
  SNP_LET(lease, HeldLease::acquire(cluster, identity.lineage, context));
  auto run = std::make_unique<Run>(context, cluster, settings, identity.lineage, std::move(lease));
  SNP_TRY(run->journal().begin(identity, purpose));
  return run;
}

Run::Run(const Context& context, Cluster& cluster, const RolloutSettings& settings, std::string lineage,
         std::unique_ptr<HeldLease> lease)
    : context_(context),
      cluster_(cluster),
      settings_(settings),
      lineage_(std::move(lineage)),
      lease_(std::move(lease)),
      journal_(cluster, context) {}

Result<> Run::mayGoOn() {
  if (context_.cancellation.requested()) return fail(ErrorKind::cancelled, "the run was cancelled.");
  if (context_.deadline && clock().now() >= *context_.deadline) {
    return fail(ErrorKind::blocked, "the resource's customTimeouts ran out. {}", status_);
  }
  return lease_->confirm();
}

Result<> Run::loadEverything() {
  const Instant start = clock().now();
  SNP_TRY(cluster_.load(Cluster::Scope::everything));
  listTime_ = clock().now() - start;
  return {};
}

Result<> Run::observe(Duration patience) {
  SNP_TRY(cluster_.awaitChange(patience));
  journal_.observe();
  return mayGoOn();
}

Result<> Run::await(const std::function<Result<std::optional<Wait>>()>& obstacle) {
  const Instant start = clock().now();
  for (Duration patience = 0s;; patience = 250ms) {
    SNP_TRY(observe(patience));
    if (!cluster_.current()) continue;
    SNP_LET(wait, obstacle());
    if (!wait) return {};
    wait->elapsed = clock().now() - start;
    if (wait->expired()) return fail(wait->error());
    if (wait->elapsed >= settings_.timeout) {
      return fail(ErrorKind::blocked, "rollout.timeout ran out: {}", wait->error().message);
    }
    show("", &*wait);
  }
}

Result<> Run::awaitAtMost(Duration patience, const std::function<std::optional<Wait>()>& obstacle) {
  // Such a wait must not use up rollout.timeout, which would fail the run.
  const Instant end = clock().now() + std::min(patience, settings_.timeout / 2);
  return await([&]() -> Result<std::optional<Wait>> {
    auto wait = obstacle();
    return clock().now() < end ? wait : std::nullopt;
  });
}

void Run::phase(const std::string& name) {
  phase_ = name;
  context_.reporter.info(name + ".");
  show("", nullptr);
  journal_.phase(name);
}

void Run::show(const std::string& progress, const Wait* wait) {
  const std::string phase = phase_.empty() ? "Preparing" : phase_;
  std::string line = progress.empty() ? phase + "." : fmt::format("{}: {}.", phase, progress);
  if (wait != nullptr) {
    const std::string elapsed = formatDuration(std::chrono::floor<std::chrono::seconds>(wait->elapsed));
    line += fmt::format(" Waiting for {} ({}{}).", wait->text, elapsed,
                        wait->limit ? " of " + formatDuration(*wait->limit) : "");
    if (wait->elapsed >= attentionAfter && !wait->wayOn.empty() && told_.insert(wait->text).second) {
      context_.reporter.info(fmt::format("Still waiting for {}. {}", wait->text, wait->wayOn));
    }
  }
  if (line != std::exchange(status_, line)) context_.reporter.status(line);
  if (wait != nullptr) journal_.activity(line);
}

Result<> Run::mark(const Names& nodes, const std::function<void(const Node&, NodeMarks&)>& change) {
  for (const auto& name : nodes) {
    for (int conflicts = 0; const Node* node = lookUp(snapshot().nodes, name); ++conflicts) {
      NodeMarks marks = NodeMarks::of(*node);
      change(*node, marks);
      const auto patch = patchToward(*node, lineage_, marks);
      if (!patch) break;
      const auto patched = patchAndAnnounce(cluster_, *patch);
      if (patched || failedWith(patched, ErrorKind::notFound)) break;
      if (!failedWith(patched, ErrorKind::conflict) || conflicts == mostConflicts)
        return fail(patched.error());
    }
  }
  return {};
}

Result<> Run::reopen(const Names& nodes) {
  return mark(nodes, [](const Node&, NodeMarks& marks) { marks = marks.reopened(); });
}

Names Run::markedNodes() const {
  Names names;
  for (const auto& [name, node] : snapshot().nodes) {
    if (markedBy(node) == lineage_) names.insert(name);
  }
  return names;
}

Result<> Run::releasePods() {
  std::vector<PodPatch> patches;
  for (const auto& [key, pod] : snapshot().pods) {
    const auto note = Detachment::of(pod);
    if (!note || note->lineage != lineage_) continue;
    if (auto patch = reattachPatch(snapshot(), pod)) patches.push_back(std::move(*patch));
  }
  for (const auto& patch : patches) {
    if (auto patched = cluster_.patchPod(patch); !patched && !failedWith(patched, ErrorKind::notFound)) {
      return failWhile("cannot reattach " + patch.pod.key(), patched.error());
    }
  }
  for (const auto& fence : staleFences(snapshot(), lineage_, {})) SNP_TRY(cluster_.deletePod(fence.pod));
  return {};
}

Result<> Run::forget() {
  lease_->deleteOnRelease();
  return journal_.erase();
}

Self findSelf(const Snapshot& snapshot) {
  // A kubelet sets both, and a pod's host name is its own name.
  const char* host = std::getenv("HOSTNAME");
  if (host == nullptr || std::getenv("KUBERNETES_SERVICE_HOST") == nullptr) return {};
  for (const auto& [key, pod] : snapshot.pods) {
    if (pod.name == host) return {pod.ns, pod.name};
  }
  return {};
}

}  // namespace snp
