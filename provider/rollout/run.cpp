#include "rollout/run.h"

#include <algorithm>
#include <cstdlib>

#include "model/detachment.h"
#include "net/debug_log.h"
#include "net/printable.h"
#include "plan/moving/actions.h"
#include "plan/moving/placeholders.h"
#include "rollout/drain/drainer.h"
#include "rollout/record/settings_text.h"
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
  Record opened = identity;
  if (opened.settings.empty()) opened.settings = settingsText(settings, identity.secrets);
  SNP_TRY(run->journal().begin(opened, purpose));
  return run;
}

Run::Run(const Context& context, Cluster& cluster, const RolloutSettings& settings, std::string lineage,
         std::unique_ptr<HeldLease> lease)
    : context_(context),
      cluster_(cluster),
      settings_(settings),
      lineage_(std::move(lineage)),
      lease_(std::move(lease)),
      journal_(cluster, context),
      steering_(context_, cluster, settings, journal_) {}

Result<> Run::steer(const SteeredChange& change) {
  SNP_TRY(steering_.begin(change));
  SNP_TRY(awaitGoAhead());
  steering_.noteStart();
  return {};
}

Result<> Run::awaitGoAhead() {
  SNP_TRY(steering_.poll());
  return steering_.stopsMoves() ? await([&] { return steering_.obstacle(true); }) : Result<>();
}

bool Run::isCutShort() const {
  return context_.cancellation.requested() || (context_.deadline && clock().now() >= *context_.deadline);
}

Result<> Run::mayGoOn() {
  if (releasing_ || !isCutShort()) return lease_->confirm();
  if (context_.cancellation.requested()) return fail(ErrorKind::cancelled, "the run was cancelled.");
  return fail(ErrorKind::blocked, "the resource's customTimeouts ran out. {}", status_);
}

Result<> Run::loadEverything() {
  const Instant start = clock().now();
  SNP_TRY(cluster_.load(Cluster::Scope::everything));
  listTime_ = clock().now() - start;
  journal_.noteWholeCluster();
  journal_.observe();
  return {};
}

Result<std::optional<Look>> Run::takeIn(Duration patience) {
  SNP_LET(look, Look::at(cluster_, clock(), patience));
  journal_.observe();
  SNP_TRY(mayGoOn());
  if (!releasing_) SNP_TRY(steering_.poll());
  return look;
}

Result<> Run::observe(Duration patience) {
  SNP_TRY(takeIn(patience));
  return {};
}

Result<std::optional<Look>> Run::look(Duration patience) {
  SNP_LET(look, takeIn(patience));
  return lease_->showsIn(snapshot()) ? look : std::nullopt;
}

Duration Run::restAfterWholeCluster() {
  // A second at Kubernetes' limit of 150,000 pods.
  const Duration rest = std::min<Duration>(1ms * std::ssize(snapshot().pods) / 150, 1s);
  if (rest > 0s) clock().sleep(rest);
  return rest;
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
    restAfterWholeCluster();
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

void Run::phase(const std::string& name, bool beginsStep) {
  phase_ = name;
  context_.reporter.info(name + ".");
  show("", nullptr);
  journal_.phase(name, beginsStep);
}

void Run::show(const std::string& moved, const Wait* wait, const Progress& progress) {
  const std::string phase = phase_.empty() ? "Preparing" : phase_;
  const std::string heading = moved.empty() ? phase + "." : fmt::format("{}: {}.", phase, moved);
  std::string line = heading;
  if (wait == nullptr && !progress.pods.empty()) journal_.activity(heading);
  if (wait != nullptr) {
    const std::string elapsed = formatDuration(std::chrono::floor<std::chrono::seconds>(wait->elapsed));
    const std::string waiting = fmt::format("Waiting for {} ({}{}).", wait->text, elapsed,
                                            wait->limit ? " of " + formatDuration(*wait->limit) : "");
    journal_.activity(heading + " " + waiting);
    // Pulumi cuts the line off at the terminal's edge, and the phase has had a line of its own.
    line = moved.empty() ? waiting : fmt::format("{}. {}", moved, waiting);
    if (wait->elapsed >= attentionAfter && !wait->wayOn.empty() && told_.insert(wait->text).second) {
      context_.reporter.info(fmt::format("Still waiting for {}. {}", wait->text, wait->wayOn));
    }
  }
  if (std::ranges::any_of(progress.pods, [](const auto& state) { return state.first != "gone"; })) {
    line += fmt::format(" Pods: {}.", progress.podsText());
    if (!progress.causes.empty()) line += fmt::format(" Waits: {}.", progress.causesText());
  }
  if (withoutClock(line) != withoutClock(status_)) debugLog(line);
  if (line != std::exchange(status_, line)) context_.reporter.status(line);
}

Result<> Run::writeEach(size_t count, const std::function<Result<>(size_t)>& write) {
  std::vector<Result<>> results(count);
  cluster_.writeSideBySide(count, mostWritesAtOnce, [&](size_t index) {
    results[index] = write(index);
    return results[index].has_value();
  });
  for (const auto& result : results) SNP_TRY(result);
  return {};
}

Result<> Run::patchNodes(Names nodes, const std::function<std::optional<NodePatch>(const Node&)>& patchFor) {
  struct Attempt {
    NodePatch patch;
    std::optional<Event> event;
    std::optional<Result<>> result;  // none: it never started
  };

  for (int conflicts = 0; !nodes.empty(); ++conflicts) {
    std::vector<Attempt> attempts;
    for (const auto& name : std::exchange(nodes, {})) {
      const Node* node = lookUp(snapshot().nodes, name);
      if (const auto patch = node != nullptr ? patchFor(*node) : std::nullopt)
        attempts.push_back({*patch, cordonEvent(snapshot(), *patch)});
    }
    const auto written = writeEach(attempts.size(), [&](size_t index) -> Result<> {
      const Result<>& patched = attempts[index].result.emplace(cluster_.patchNode(attempts[index].patch));
      const bool triesAgain = failedWith(patched, ErrorKind::conflict) && conflicts < mostConflicts;
      return triesAgain || failedWith(patched, ErrorKind::notFound) ? Result<>() : patched;
    });
    for (const auto& [patch, event, result] : attempts) {
      if (result && result->has_value() && event) cluster_.announce(*event);
      if (result && failedWith(*result, ErrorKind::conflict)) nodes.insert(patch.name);
    }
    SNP_TRY(written);
  }
  return {};
}

Result<> Run::mark(const Names& nodes, const std::function<void(const Node&, NodeMarks&)>& change) {
  return patchNodes(nodes, [&](const Node& node) {
    NodeMarks marks = NodeMarks::of(node);
    change(node, marks);
    return patchToward(node, lineage_, marks);
  });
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

Result<> Run::releasePods(std::vector<BalancerPort> balancers) {
  if (writeUnanswered_) SNP_TRY(loadEverything());
  writeUnanswered_ = false;
  const auto isDetached = [&](const auto& entry) {
    return isDetachedBy(entry.second, lineage_) && !entry.second.terminating();
  };
  const auto isInFlight = [&](const auto& entry) {
    return isDetached(entry) || (entry.second.withdrawn && !entry.second.terminating());
  };
  if (std::ranges::any_of(snapshot().pods, isInFlight)) {
    releasing_ = true;
    Drain drain{.balancers = std::move(balancers), .givingBack = true};
    for (BalancerPort& port : drain.balancers) port.isCurrent = false;
    const auto givenBack = catching([&] { return Drainer(*this, std::move(drain), {}).givePodsBack(); });
    releasing_ = false;
    SNP_TRY(givenBack);
  }
  for (const auto& placeholder : stalePlaceholders(snapshot(), lineage_, {}))
    SNP_TRY(cluster_.deletePod(placeholder.pod, Look::ofAnyAge()));
  const auto left = std::ranges::find_if(snapshot().pods, isDetached);
  if (left == snapshot().pods.end()) return {};
  return fail(ErrorKind::blocked,
              "{} could not go back to its ReplicaSet in time without failed requests. Try again, or give "
              "its workload allowGap",
              left->first);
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
