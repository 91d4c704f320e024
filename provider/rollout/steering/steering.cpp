#include "rollout/steering/steering.h"

#include <algorithm>

#include "base/text.h"
#include "rollout/steering/notify.h"

namespace snp {
namespace {

using Verdict = GateAnswer::Verdict;

constexpr Duration pollInterval = 2s;
// A paused run stays this long, so that a quick look at a dashboard does not cost a second apply.
constexpr Duration pausePatience = 1min;

}  // namespace

void Steering::begin(const SteeredChange& change) {
  const SteeringNotes& earlier = journal_.record().steering;
  notes_ = {change.id, std::string(nameOf(settings_.hold))};
  const bool promotes = journal_.takeRequest() == Request::promote && earlier.heldBy == heldBySetting;
  if (earlier.change == notes_.change && earlier.holdSetting == notes_.holdSetting)
    notes_.promoted = earlier.promoted || promotes;
  on_ = true;
  hasChangedAnything_ = change.resumes;
  polledAt_ = context_.clock.now();
  store();
  if (change.movesPods && !settings_.checks.empty())
    checks_ = std::make_unique<CheckWatch>(context_.clock, cluster_, settings_, journal_.record().name);
  if (change.resumes) notePodsMove();
}

void Steering::notePodsMove() {
  if (checks_) checks_->notePodsMove();
}

void Steering::noteStart() {
  hasChangedAnything_ = true;
  notify("start", journal_.record().history.back().purpose);
}

void Steering::end() {
  on_ = paused_ = false;
  checks_.reset();
}

void Steering::turnBack() {
  end();
  turningBack_ = true;
  if (journal_.record().history.back().takesRequests) store();
}

Result<> Steering::poll(bool afresh) {
  if (!on_) return {};
  if (afresh || context_.clock.now() - polledAt_ >= pollInterval) {
    afresh ? journal_.lookForRequest() : journal_.pollForRequest();
    polledAt_ = context_.clock.now();
  }
  if (const auto request = journal_.takeRequest()) SNP_TRY(obey(*request));
  if (!checks_) return {};
  checks_->collect(journal_.log(), context_.reporter);
  const GateAnswer answer = checks_->answer();
  if (answer.verdict == Verdict::pass || answer.verdict == Verdict::wait) return {};
  end();
  if (!hasChangedAnything_) return fail(ErrorKind::blocked, "before any change, {}", answer.reason);
  return fail(
      Error{answer.verdict == Verdict::unhealthy ? ErrorKind::unhealthy : ErrorKind::blocked, answer.reason});
}

Result<> Steering::obey(Request request) {
  if (request == Request::abort) {
    end();
    store();
    return fail(ErrorKind::aborted, "someone ran `safenodepool abort`.");
  }
  // A promotion that ends a pause does not also skip the hold.
  notes_.promoted |= request == Request::promote && !paused_;
  paused_ = request == Request::pause;
  pausedAtRestSince_.reset();
  context_.reporter.info(paused_ ? "Paused by `safenodepool pause`. Moves in flight finish."
                                 : "Promoted by `safenodepool promote`.");
  store();
  return {};
}

bool Steering::stopsMoves() const {
  return on_ && (paused_ || settings_.windowIsClosed(context_.clock.wallNow()) ||
                 (checks_ && checks_->answer().verdict != Verdict::pass));
}

Result<std::optional<Wait>> Steering::obstacle(bool atRest) {
  if (!on_) return std::nullopt;
  const WallTime now = context_.clock.wallNow();
  const bool windowIsClosed = settings_.windowIsClosed(now);
  if (!paused_ && !windowIsClosed) {
    const GateAnswer answer = checks_ ? checks_->answer() : GateAnswer{};
    return answer.verdict == Verdict::pass ? std::nullopt : std::optional(answer.wait);
  }
  if (!atRest)
    return Wait{
        fmt::format("the moves in flight, since {}", paused_ ? "it is paused" : "the window has closed")};
  if (!paused_)
    return holdFor(heldByWindow, "rollout.window is closed until " + settings_.window->nextOpening(now));

  if (!pausedAtRestSince_) pausedAtRestSince_ = context_.clock.now();
  const Duration elapsed = context_.clock.now() - *pausedAtRestSince_;
  if (windowIsClosed || elapsed >= std::min(pausePatience, settings_.timeout / 2))
    return holdFor(heldByPause, "someone ran `safenodepool pause`");
  return Wait{.text = "`safenodepool promote` or `abort`, since it is paused", .elapsed = elapsed};
}

std::optional<Wait> Steering::awaitReadingsSince(Instant since) {
  return checks_ ? checks_->awaitReadingsSince(since) : std::nullopt;
}

Result<> Steering::reach(Hold point) {
  // With no steps, the first one ends before the removal.
  const bool applies = settings_.hold == point || settings_.hold == Hold::afterFirstStep;
  if (!on_ || !applies) return {};
  SNP_TRY(poll(true));
  if (notes_.promoted) return {};
  return holdFor(heldBySetting, fmt::format("rollout.hold is {}", nameOf(settings_.hold)));
}

tl::unexpected<Error> Steering::holdFor(const char* reason, std::string cause) {
  end();
  notes_.heldBy = reason;
  return fail(Error{ErrorKind::held, std::move(cause)});
}

Result<std::string> Steering::hold(const Error& cause, int extraMachines) {
  notes_.extraMachines = extraMachines;
  store();
  const std::string cost = extraMachines > 0 ? fmt::format(", {} beyond the pool's size", extraMachines) : "";
  std::string message =
      fmt::format("Held at {}, since {}. Every machine is kept{}. {}", formatTime(context_.clock.wallNow()),
                  cause.message, cost, waysOutOfHold(notes_.heldBy));
  SNP_TRY(journal_.end(Ending::held, message));
  return message;
}

void Steering::notifyOfEnd(const std::string& message) {
  const bool wentForward = !notes_.change.empty();
  if (!wentForward && !turningBack_) return;
  const std::string& outcome = journal_.record().history.back().outcome;
  const Labels events = {
      {"Finished", wentForward ? "finish" : "rollback"}, {"Held", "hold"}, {"RolledBack", "rollback"}};
  notify(events.contains(outcome) ? events.at(outcome).c_str() : "stop", message);
}

void Steering::notify(const char* event, const std::string& message) {
  sendNotifications(context_, cluster_, settings_.notify,
                    {event, journal_.record().name, journal_.record().lineage, message});
}

std::string waysOutOfHold(const std::string& heldBy) {
  return fmt::format("To go on, {}. To go back, run `safenodepool abort`, or put the old config back.",
                     heldBy == heldByWindow ? "apply again while the window is open"
                                            : "run `safenodepool promote` and apply again");
}

}  // namespace snp
