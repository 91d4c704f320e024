// The commands pause, promote and abort.
#include "base/text.h"
#include "cli/undo.h"
#include "plan/other_rollouts.h"
#include "rollout/leftovers.h"

namespace snp::cli {
namespace {

constexpr Duration lookInterval = 500ms;
// A run looks for requests every few seconds, unless a call to the cloud or a hook keeps it.
constexpr Duration answerPatience = 30s;

// One unfinished rollout, followed through its record.
class FollowedRollout {
 public:
  static Result<FollowedRollout> choose(const Invocation& call, Request request);

  const Record& record() const { return record_; }
  std::string title() const { return Leftover{record_.lineage, record_}.title(); }
  bool isLive() const { return isRunning(record_, cluster_->snapshot(), clock().wallNow()); }
  bool takesRequests() const { return isLive() && record_.history.back().takesRequests; }

  Result<> send(Request request) {
    return sendRequest(*cluster_, record_.lineage, request, clock().wallNow());
  }

  // Returns whether the condition came about in time.
  Result<bool> await(const std::function<bool()>& condition, Duration patience) {
    for (const Stopwatch waited(clock()); waited.elapsed() < patience;) {
      if (!clock().sleepUnlessCancelled(lookInterval, call_.context.cancellation))
        return fail(ErrorKind::cancelled, "Stopped waiting. The request stands: see `safenodepool status`.");
      SNP_TRY(cluster_->awaitChange(0s));
      SNP_LET(stored, readRecord(*cluster_, record_.lineage));
      if (!stored || stored->history.empty())
        return fail(ErrorKind::notFound, "The record of {} is gone.", title());
      record_ = std::move(*stored);
      if (condition()) return true;
      if (const Condition* progress = lookUp(record_.conditions, "Progressing"))
        call_.console.status(progress->message);
    }
    return false;
  }

 private:
  FollowedRollout(const Invocation& call, std::unique_ptr<Cluster> cluster, Record record)
      : call_(call), cluster_(std::move(cluster)), record_(std::move(record)) {}

  Clock& clock() const { return call_.context.clock; }

  const Invocation& call_;
  std::unique_ptr<Cluster> cluster_;
  Record record_;
};

Result<FollowedRollout> FollowedRollout::choose(const Invocation& call, Request request) {
  SNP_LET(cluster, call.connect());
  SNP_TRY(cluster->load(Cluster::Scope::nodes));
  SNP_TRY(cluster->follow());
  SNP_LET(documents, cluster->listDocuments());
  const std::string name = call.arguments.text("--pool");
  std::vector<Record> matches;
  std::vector<std::string> choices;
  for (const auto& document : documents) {
    auto record = decodeRecord(document);
    if (!record || isMoveThatIsOver(*record, cluster->snapshot(), call.context.clock.wallNow())) continue;
    const bool isBarred = record->change && record->change->needsPromotionToStart();
    if (!isUnfinished(*record) && (!isBarred || request != Request::promote)) continue;
    choices.push_back(fmt::format("{} ({})", record->name, record->lineage));
    if (!call.arguments.has("--pool") || name == record->name || name == record->lineage)
      matches.push_back(std::move(*record));
  }
  if (matches.size() == 1) return FollowedRollout(call, std::move(cluster), std::move(matches.front()));
  if (choices.empty())
    return fail(ErrorKind::notFound, "This cluster has no rollout that is running, held or stopped.");
  return fail(ErrorKind::invalid, "{}. Give --pool one name or lineage of these: {}.",
              matches.empty() ? fmt::format(R"("{}" has no unfinished rollout)", name)
                              : "Several rollouts are unfinished",
              listSome(choices, 20));
}

tl::unexpected<Error> takesNoRequests(const FollowedRollout& rollout) {
  return fail(
      ErrorKind::blocked,
      "The run of {} takes no requests now: it is starting, ending, going back, creating or deleting, or is "
      "of release 0.1. See `safenodepool status`, and try again.",
      rollout.title());
}

Result<Exit> tell(const Invocation& call, const std::string& text) {
  call.console.print(text, Tone::good);
  return Exit::done;
}

// For a change whose last run has failed or died.
bool canWaitForNextRun(const Record& record, Request request) {
  const std::optional<Change> change = record.changeAsAsked();
  if (!change || change->state == ChangeState::done) return false;
  return request == Request::pause || change->paused || record.change->needsPromotionToStart();
}

struct Replies {
  const char* ifLive;
  const char* ifHeld;
};

Result<Exit> ask(const Invocation& call, Request request, const Replies& replies) {
  SNP_LET(rollout, FollowedRollout::choose(call, request));
  const Record& record = rollout.record();
  const auto isRunning = [&] { return !isHeld(record) && rollout.isLive(); };
  const bool wasRunning = isRunning();
  if (wasRunning && !rollout.takesRequests()) return takesNoRequests(rollout);
  if (!wasRunning && !isHeld(record) && !canWaitForNextRun(record, request)) {
    return fail(ErrorKind::blocked,
                "The rollout of {} is neither running nor held. Apply again to resume it, or run "
                "`safenodepool abort`.",
                rollout.title());
  }
  SNP_TRY(rollout.send(request));
  if (wasRunning) {
    SNP_LET(answered,
            rollout.await([&] { return !record.request || !rollout.takesRequests(); }, answerPatience));
    if (!answered)
      return tell(call, "The run is busy, and takes the request once its present call has returned.");
    if (!isHeld(record) && !rollout.takesRequests())
      return fail(ErrorKind::failed, "The run of {} has ended first. See `safenodepool status`.",
                  rollout.title());
  }
  const bool awaitsWindow = isHeld(record) && record.change && record.change->heldBy == HeldBy::window &&
                            request == Request::promote;
  return tell(
      call,
      fmt::format("The rollout of {} {}", rollout.title(),
                  awaitsWindow  ? "is held by rollout.window. Apply again while that is open, or change it."
                  : isRunning() ? replies.ifLive
                                : replies.ifHeld));
}

Result<Exit> pause(const Invocation& call) {
  return ask(call, Request::pause,
             {"is paused. Moves in flight finish, and a minute later its run ends with every machine kept.",
              "stays held until `safenodepool promote`."});
}

Result<Exit> promote(const Invocation& call) {
  return ask(call, Request::promote, {"goes on.", "is promoted. Apply again to continue it."});
}

Result<Exit> abort(const Invocation& call) {
  SNP_LET(rollout, FollowedRollout::choose(call, Request::abort));
  const Record& record = rollout.record();
  if (rollout.isLive()) {
    if (!isHeld(record) && !rollout.takesRequests()) return takesNoRequests(rollout);
    if (!isHeld(record)) SNP_TRY(rollout.send(Request::abort));
    call.console.info(fmt::format("Waiting for the run of {} to go back.", rollout.title()));
    SNP_TRY(rollout.await([&] { return !rollout.isLive(); }, Duration::max()));
  }
  if (isUnfinished(record)) return undo(call, record.lineage, true);
  if (lastRunFinished(record))
    return fail(ErrorKind::failed,
                "Too late: the rollout of {} has finished. To go back, apply the old config.",
                rollout.title());
  return tell(
      call,
      fmt::format(
          "Rolled back {}. Put the old config back, or run `safenodepool promote` to let it start again.",
          rollout.title()));
}

std::vector<Option> poolOption() {
  return {{"--pool", "NAME|LINEAGE", "Which one, if there are several"}};
}

}  // namespace

Command pauseCommand() {
  return {"pause", "Have a running rollout finish its moves in flight, and hold",
          "It reaches the run through the cluster. If neither promote nor abort follows within a minute, the "
          "run\n"
          "ends with success and keeps every machine.\n\n"
          "Example:\n"
          "  safenodepool pause --pool workers",
          poolOption(), pause};
}

Command promoteCommand() {
  return {"promote", "Let a paused or held rollout go on",
          "A held rollout goes on at the next apply, and so does one that was aborted or has rolled back "
          "twice.\nOne that is running, and not paused, will pass its hold.\n\n"
          "Example:\n"
          "  safenodepool promote --pool workers && pulumi up",
          poolOption(), promote};
}

Command abortCommand() {
  return {"abort", "Roll a running, held or stopped rollout back",
          "A live run goes back by itself, and this waits for it. Any other is undone from here, with the "
          "stack's\n"
          "settings and the cloud's usual credentials.\n\n"
          "Example:\n"
          "  safenodepool abort --pool workers",
          poolOption(), abort};
}

}  // namespace snp::cli
