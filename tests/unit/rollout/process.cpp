#include "process.h"

#include <algorithm>

namespace snp::sim {
namespace {

// Far beyond every timeout that the simulation sets.
constexpr Duration longestRun = 30min;

struct Repeating : Ticker {
  std::shared_ptr<std::function<void()>> task;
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
    : world(world), witness(witness), mishaps(mishaps), startedAt_(world.now) {}

Context Process::context() {
  Context context{*this, cancellation_, *this};
  if (mishaps.customTimeout) context.deadline = now() + *mishaps.customTimeout;
  return context;
}

void Process::sleep(Duration duration) {
  if (killed_) {
    afterlife_ += duration;
  } else {
    world.advance(duration);
    endIfDue();
  }
}

std::unique_ptr<Ticker> Process::every(Duration period, std::function<void()> task) {
  auto ticker = std::make_unique<Repeating>();
  ticker->task = std::make_shared<std::function<void()>>(std::move(task));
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
  if (!killed_) world.trace("INFO {}", text);
}

void Process::endIfDue() {
  const bool hangs = age() > longestRun && !killed_;
  if (hangs) witness.object("the run never ends");
  const bool due = (mishaps.endAfterWrites && writes_ >= *mishaps.endAfterWrites) ||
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

Result<> Process::read(Duration latency) {
  sleep(latency);
  if (killed_) return fail(ErrorKind::cancelled, "the process is dead");
  if (!failsByChance()) return {};
  world.trace("FAULT a call fails");
  return fail(ErrorKind::unavailable, "the server does not answer");
}

Result<> Process::write(const std::string& what, const std::function<Result<>()>& apply, Duration latency) {
  SNP_TRY(read(latency));
  if (!what.empty()) {
    world.trace("WRITE {}", what);
    ++writes_;
  }
  auto applied = apply();
  if (!applied) world.trace("  refused: {}", applied.error().message);
  endIfDue();
  if (killed_) return fail(ErrorKind::cancelled, "the process is dead");
  if (!failsByChance()) return applied;
  world.trace("FAULT the reply is lost");
  return fail(ErrorKind::unavailable, "the reply was lost");
}

Result<> Process::change(const std::string& what, const std::function<Result<>()>& apply,
                         std::optional<Duration> latency) {
  const auto watched = [&] {
    witness.beforeChange(leases);
    auto applied = apply();
    witness.afterChange();
    return applied;
  };
  return write(what, watched, latency.value_or(20ms + mishaps.changeDelay));
}

}  // namespace snp::sim
