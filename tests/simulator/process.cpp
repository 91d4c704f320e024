#include "simulator/process.h"

#include <algorithm>

namespace snp::sim {
namespace {

// Far beyond every timeout that the simulation sets.
constexpr Duration longestRun = 3h;
// As docs/removal.md promises.
constexpr Duration clearanceLasts = 10s;

struct Repeating : Ticker {
  std::shared_ptr<std::function<void()>> task;
};

class FiberTask : public Task {
 public:
  FiberTask(Process& process, std::function<void()> work)
      : process_(process), fiber_(std::make_shared<Fiber>(std::move(work))) {
    fiber_->resume();
  }
  FiberTask(const FiberTask&) = delete;
  FiberTask& operator=(const FiberTask&) = delete;
  ~FiberTask() override { FiberTask::wait(); }

  bool hasEnded() const override { return fiber_->ended(); }
  void wait() override {
    while (!fiber_->ended()) {
      process_.noteWaitFor(*fiber_);
      process_.killed() ? fiber_->resume() : process_.sleep(20ms);
    }
  }

 private:
  Process& process_;
  std::shared_ptr<Fiber> fiber_;
};

void repeat(World& world, Duration period, const std::weak_ptr<std::function<void()>>& task) {
  world.after(period, [&world, period, task] {
    if (const auto alive = task.lock()) {
      (*alive)();
      repeat(world, period, task);
    }
  });
}

}  // namespace

Process::Process(World& world, Witness& witness, const Mishaps& mishaps)
    : world(world),
      witness(witness),
      mishaps(mishaps),

      disturbances_(world, mishaps),
      context_{*this, cancellation_, *this},
      startedAt_(world.now) {
  if (mishaps.customTimeout) context_.deadline = Instant(world.now + *mishaps.customTimeout);
}

void Process::sleep(Duration duration) {
  if (killed_) {
    afterlife_ += duration;
  } else if (duration > 0s) {
    pass(duration);
    if (Fiber::running() == mainFiber_) suspendIfDue();
    while (suspended_ && !killed_) pass(tick);
    endIfDue();
  }
}

void Process::pass(Duration duration) {
  Fiber* const fiber = Fiber::running();
  if (fiber == nullptr) return world.advance(duration);
  world.after(duration, [sleeper = fiber->weak_from_this()] {
    if (const auto alive = sleeper.lock()) alive->resume();
  });
  fiber->yield();
}

std::unique_ptr<Task> Process::start(std::function<void()> work) {
  return std::make_unique<FiberTask>(*this, std::move(work));
}

void Process::suspendSoon(Duration duration, std::function<void()> meanwhile) {
  suspension_ = {duration, std::move(meanwhile)};
}

void Process::suspendIfDue() {
  // Nothing can take back a request that is on its way.
  if (!suspension_ || writing_ > 0) return;
  const auto [duration, meanwhile] = *std::exchange(suspension_, std::nullopt);
  world.trace("SUSPENDED");
  const Duration start = world.now;
  suspended_ = true;
  pass(duration);
  meanwhile();
  suspended_ = false;
  slept_ += world.now - start;
  if (world.now - start <= clearanceLasts) witness.blindSince = listedAt_;
  world.trace("AWAKE");
}

std::unique_ptr<Ticker> Process::every(Duration period, std::function<void()> task) {
  auto ticker = std::make_unique<Repeating>();
  ticker->task = std::make_shared<std::function<void()>>([this, task = std::move(task)] {
    if (!suspended_) task();
  });
  repeat(world, period, ticker->task);
  return ticker;
}

void Process::status(const std::string& line) {
  if (!world.tracing || killed_) return;
  // The part in brackets counts the seconds.
  const std::string gist = line.substr(0, line.rfind('('));
  if (gist != std::exchange(lastStatus_, gist)) world.trace("STATUS {}", line);
}

void Process::info(const std::string& text) {
  if (killed_) return;
  world.trace("INFO {}", text);
  world.announce(text);
}

void Process::endIfDue() {
  const bool hangs = age() > longestRun && !killed_;
  if (hangs) witness.object("the run never ends");
  const bool due = wroteLast_ || (mishaps.endAfterWrites && writes_ >= *mishaps.endAfterWrites) ||
                   (mishaps.endAfter && age() >= *mishaps.endAfter);
  if (!hangs && (!due || mishaps.end == Mishaps::End::none || cancelled())) return;
  killed_ = hangs || mishaps.end == Mishaps::End::kill;
  cancellation_.request();
  world.trace("{}", killed_ ? "KILLED" : "CTRL-C");
}

bool Process::failsByChance() {
  const bool fails =
      mishaps.failuresPerThousand > 0 && world.dice.between(0, 999) < mishaps.failuresPerThousand;
  unlucky_ |= fails;
  return fails;
}

bool Process::hang() {
  if (mishaps.hangsPerThousand == 0 || world.dice.between(0, 999) >= mishaps.hangsPerThousand) return false;
  const Duration length = 3s + world.dice.upTo(world.dice.oneOf<Duration>({5s, 20s, 117s}));
  world.trace("FAULT a call hangs for {}", formatDuration(length));
  disturbances_.atWorstMoment();
  if (Fiber::running() == mainFiber_) witness.blindSince = listedAt_;
  hanging_.insert(Fiber::running());
  sleep(length);
  hanging_.erase(Fiber::running());
  return true;
}

void Process::noteWaitFor(const Fiber& task) {
  if (Fiber::running() == mainFiber_ && hanging_.contains(&task)) witness.blindSince = listedAt_;
}

Result<> Process::read(Duration latency) {
  if (latency > 0s) hang();
  return arrive(latency);
}

Result<> Process::arrive(Duration latency) {
  sleep(latency);
  if (killed_) return fail(ErrorKind::cancelled, "the process is dead");
  if (!failsByChance()) return {};
  world.trace("FAULT a call fails");
  return fail(ErrorKind::unavailable, "the server does not answer");
}

Result<> Process::write(const std::string& what, const std::function<Result<>()>& apply, Duration latency) {
  ++writing_;
  // No client can keep a removal from landing late, so only its reply hangs.
  const WallTime sentAt = world.wallNow();
  const bool isHeldUp = latency > 0s && !what.starts_with("pool ") && hang();
  const auto arrived = arrive(latency);
  --writing_;
  SNP_TRY(arrived);
  const auto holds = [&](const std::string& text) {
    return !text.empty() && what.find(text) != std::string::npos;
  };
  if (holds(mishaps.throwsAt) && !std::exchange(hasThrown_, true)) throw std::bad_alloc();
  if (holds(mishaps.unanswered)) return fail(ErrorKind::unavailable, "the server does not answer");
  if (!what.empty()) {
    world.trace("WRITE {}", what);
    if (world.writes != nullptr) world.writes->push_back(fmt::format("{}ms {}", world.now.count(), what));
    ++writes_;
  }
  witness.heldUpSince = isHeldUp ? std::optional(sentAt) : std::nullopt;
  auto applied = apply();
  witness.heldUpSince.reset();
  if (what.starts_with("withdraw ") || what.starts_with("pod ")) disturbances_.atWorstMoment();
  if (!applied) world.trace("  refused: {}", applied.error().message);
  wroteLast_ |= holds(mishaps.endAtWrite);
  if (!what.empty()) world.announce(what);
  endIfDue();
  if (latency > 0s && !killed_) hang();
  if (killed_) return fail(ErrorKind::cancelled, "the process is dead");
  const bool losesReply = holds(mishaps.loseReplyTo) && !std::exchange(lostReply_, true);
  unlucky_ |= losesReply;
  if (!losesReply && !failsByChance()) return applied;
  world.trace("FAULT the reply is lost");
  return fail(ErrorKind::unavailable, "the reply was lost");
}

Result<> Process::guardedWrite(const std::string& what, const std::function<Result<>()>& apply,
                               Duration latency) {
  if (const auto allowed = context_.writeGuard->confirm(); !allowed)
    return fail(ErrorKind::blocked, "did not write, since {}", allowed.error().message);
  return write(what, apply, latency);
}

Result<> Process::change(const std::string& what, const std::function<Result<>()>& apply,
                         std::optional<Duration> latency) {
  const auto watched = [&] {
    witness.beforeChange(leases);
    auto applied = apply();
    witness.afterChange();
    return applied;
  };
  const Duration usual = delayIsShared ? 1ms : 20ms + mishaps.changeDelay;
  return guardedWrite(what, watched, latency.value_or(usual));
}

}  // namespace snp::sim
