#include "rollout/steering/steering.h"

#include <algorithm>

#include "base/text.h"
#include "rollout/change/next.h"
#include "rollout/steering/notify.h"

namespace snp {
namespace {

using Verdict = GateAnswer::Verdict;

constexpr Duration pollInterval = 2s;
// A paused run stays this long, so that a quick look at a dashboard does not cost a second apply.
constexpr Duration pausePatience = 1min;

}  // namespace

Result<> Steering::begin(const SteeredChange& change) {
  const std::optional<Change> before = journal_.record().change;
  journal_.beginChange(change.target, settings_.hold);
  Change& stored = journal_.change();
  stored.poolsGoing.insert(change.poolsGoing.begin(), change.poolsGoing.end());
  if (change.implies) stored.obey(*change.implies);
  if (stored.needsPromotionToStart() && change.movesPods) {
    const Finding finding = needsPromotion(stored, journal_.record().name);
    if (before && before->isOver()) stored.state = before->state;
    return fail(ErrorKind::blocked, "{}. {}", finding.cause, finding.wayOn);
  }
  steered_ = change;
  on_ = true;
  hasChangedAnything_ = change.resumes;
  begunAt_ = polledAt_ = context_.clock.now();
  // Nobody is waiting at a dashboard for a pause that an earlier run was given.
  if (stored.paused) pausedAtRestSince_ = begunAt_ - pausePatience;
  stored.state = change.resumes ? ChangeState::moving : ChangeState::planned;
  journal_.noteTakesRequests(true);
  if (change.movesPods && !settings_.checks.empty())
    checks_ = std::make_unique<CheckWatch>(context_.clock, cluster_, settings_, journal_.record().name);
  if (change.resumes) notePodsMove();
  return {};
}

void Steering::notePodsMove() {
  if (checks_) checks_->notePodsMove();
}

void Steering::noteStart() {
  hasChangedAnything_ = true;
  journal_.noteState(ChangeState::moving);
  if (std::exchange(journal_.change().announced, true) || settings_.notify.empty()) return;
  journal_.noteTakesRequests(true);
  notify("start", journal_.record().history.back().purpose);
}

void Steering::end() {
  on_ = false;
  checks_.reset();
}

void Steering::turnBack() {
  end();

  journal_.noteState(ChangeState::goingBack);
  if (journal_.record().history.back().takesRequests) journal_.noteTakesRequests(false);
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
  journal_.change().obey(request);
  if (request == Request::abort) end();
  journal_.noteTakesRequests(on_);
  if (request == Request::abort) return fail(ErrorKind::aborted, "someone ran `safenodepool abort`.");
  pausedAtRestSince_.reset();
  context_.reporter.info(request == Request::pause ? "Paused by `safenodepool pause`. Moves in flight finish."
                                                   : "Promoted by `safenodepool promote`.");
  return {};
}

HeldBy Steering::dueHold() const {
  if (!on_ || !steered_ || !steered_->movesPods) return HeldBy::nothing;
  if (journal_.change().paused) return HeldBy::pause;
  if (settings_.windowIsClosed(context_.clock.wallNow())) return HeldBy::window;
  const bool isOutOfTime = settings_.runFor && context_.clock.now() - begunAt_ >= *settings_.runFor;
  return isOutOfTime && !isSoaked_ ? HeldBy::runFor : HeldBy::nothing;
}

bool Steering::stopsMoves() const {
  return dueHold() != HeldBy::nothing || (checks_ && checks_->answer().verdict != Verdict::pass);
}

Result<std::optional<Wait>> Steering::obstacle(bool atRest) {
  const HeldBy cause = dueHold();
  if (cause == HeldBy::nothing) {
    const GateAnswer answer = checks_ ? checks_->answer() : GateAnswer{};
    return answer.verdict == Verdict::pass ? std::nullopt : std::optional(answer.wait);
  }
  if (!atRest) {
    return Wait{fmt::format("the moves in flight, since {}", cause == HeldBy::pause ? "it is paused"
                                                             : cause == HeldBy::window
                                                                 ? "the window has closed"
                                                                 : "rollout.runFor is over")};
  }
  if (cause != HeldBy::pause) return holdFor(cause);

  if (!pausedAtRestSince_) pausedAtRestSince_ = context_.clock.now();
  const Duration elapsed = context_.clock.now() - *pausedAtRestSince_;
  const Duration patience =
      std::min({pausePatience, settings_.timeout / 2, settings_.runFor.value_or(pausePatience)});
  if (elapsed >= patience || settings_.windowIsClosed(context_.clock.wallNow())) return holdFor(cause);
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
  if (journal_.change().promoted) return {};
  // The run that goes on after the hold soaks again.
  journal_.change().drain.soaked = 0s;
  return holdFor(HeldBy::setting);
}

tl::unexpected<Error> Steering::holdFor(HeldBy cause) {
  end();
  journal_.change().heldBy = cause;
  std::string why = "someone ran `safenodepool pause`";
  if (cause == HeldBy::setting) why = fmt::format("rollout.hold is {}", nameOf(settings_.hold));
  if (cause == HeldBy::runFor) why = "rollout.runFor is over";
  if (cause == HeldBy::window && settings_.window)
    why = "rollout.window is closed until " + settings_.window->nextOpening(context_.clock.wallNow());
  return fail(Error{ErrorKind::held, std::move(why)});
}

void Steering::notifyOfEnd(const std::string& message) {
  if (!steered_ && !journal_.isGoingBack()) return;
  const Record& record = journal_.record();
  // The next apply goes on by itself, so nobody has to be told.
  if (isHeld(record) && journal_.change().heldBy == HeldBy::runFor) return;
  const std::string& outcome = record.history.back().outcome;
  const Labels events = {
      {"Finished", steered_ ? "finish" : "rollback"}, {"Held", "hold"}, {"RolledBack", "rollback"}};
  notify(events.contains(outcome) ? events.at(outcome).c_str() : "stop", message);
}

void Steering::notify(const char* event, const std::string& message) {
  if (steered_ && !steered_->notifies) return;
  sendNotifications(context_, cluster_, settings_.notify, {event, message, journal_.record()});
}

}  // namespace snp
