#include "rollout/steering/check_watch.h"

#include <algorithm>
#include "base/text.h"

namespace snp {
namespace {

using Verdict = CheckReading::Verdict;

constexpr Duration tickPeriod = 200ms;
// A query has no data for a scrape or two when its pods move.
constexpr Duration silencePatience = 2min;

}  // namespace

CheckWatch::CheckWatch(Clock& clock, Cluster& cluster, const RolloutSettings& settings, std::string poolName)
    : clock_(clock), cluster_(cluster), patience_(settings.readyTimeout), poolName_(std::move(poolName)) {
  for (const Check& check : settings.checks)
    watched_.push_back({.check = &check, .dueAt = clock.now(), .lastAnsweredAt = clock.now()});
  for (Watched& watched : watched_)
    tickers_.push_back(clock.every(tickPeriod, [this, &watched] { readIfDue(watched); }));
}

CheckWatch::~CheckWatch() {
  stop_.request();
  tickers_.clear();
}

void CheckWatch::readIfDue(Watched& watched) {
  const Instant askedAt = clock_.now();
  {
    const std::lock_guard lock(mutex_);
    if (askedAt < watched.dueAt) return;
    watched.dueAt = askedAt + watched.check->interval;
  }
  const auto read = catching(
      [&]() -> Result<CheckReading> { return readCheck(cluster_, *watched.check, poolName_, stop_); });
  CheckReading reading = read ? *read : CheckReading{.text = "could not be read: " + read.error().message};
  reading.at = clock_.wallNow();
  const std::lock_guard lock(mutex_);
  watched.fresh.emplace_back(askedAt, std::move(reading));
}

void CheckWatch::collect(RolloutLog& log, Reporter& reporter) {
  const std::lock_guard lock(mutex_);
  for (Watched& watched : watched_) {
    for (const auto& [askedAt, reading] : std::exchange(watched.fresh, {})) {
      if (const auto* earlier = lookUp(log.readings, watched.check->name))
        watched.hasPassed |= std::ranges::count(*earlier, Verdict::good, &CheckReading::verdict) > 0;
      if (!reading.output.empty() && std::exchange(watched.shownOutput, reading.output) != reading.output)
        reporter.info(fmt::format(R"(Check "{}" {})", watched.check->name, reading.fullText()));
      note(watched, askedAt, reading);
      log.addReading(watched.check->name, reading);
    }
  }
}

bool CheckWatch::isSilenced(const Watched& watched, const CheckReading& reading) const {
  return podsMove_ && watched.hasPassed && reading.verdict == Verdict::none && reading.isSilence;
}

void CheckWatch::note(Watched& watched, Instant askedAt, const CheckReading& reading) {
  watched.last = reading;
  watched.lastAskedAt = askedAt;
  // A site that has stopped answering is as bad as one that answers 500. Any other missing answer neither
  // adds to a row of bad readings nor ends it.
  const bool siteIsDown = watched.check->kind == Check::Kind::http && isSilenced(watched, reading);
  if (reading.verdict == Verdict::none && !siteIsDown) return;
  watched.lastAnsweredAt = clock_.now();
  watched.badInARow = reading.verdict == Verdict::good ? 0 : watched.badInARow + 1;
  if (watched.badInARow >= watched.check->failureLimit && failure_.empty()) {
    failure_ = fmt::format(R"(check "{}" {} ({} in a row).)", watched.check->name, reading.text,
                           counted(watched.badInARow, "bad reading"));
  }
}

GateAnswer CheckWatch::answer() const {
  if (!failure_.empty()) return GateAnswer::unhealthy(failure_);
  GateAnswer answer;
  for (const Watched& watched : watched_) {
    const std::string& name = watched.check->name;
    const Verdict verdict = watched.last ? watched.last->verdict : Verdict::none;
    if (verdict == Verdict::good) continue;
    const Duration unanswered = clock_.now() - watched.lastAnsweredAt;
    const bool wasAskedAgain = watched.lastAskedAt > watched.lastAnsweredAt + watched.check->interval;
    if (watched.last && wasAskedAgain && isSilenced(watched, *watched.last) &&
        unanswered >= std::min(silencePatience, patience_)) {
      return GateAnswer::unhealthy(
          fmt::format(R"(check "{}" passed before the pods moved, and for {} now it {}.)", name,
                      formatDuration(std::min(silencePatience, patience_)), watched.last->text));
    }
    if (watched.last && verdict == Verdict::none && unanswered >= patience_ && wasAskedAgain) {
      return GateAnswer::blocked(fmt::format(
          R"(check "{}" has had no usable answer for {} (rollout.readyTimeout): it {}. Fix the check or what it asks.)",
          name, formatDuration(patience_), watched.last->text));
    }
    const std::string state = watched.last ? fmt::format(": it {}", watched.last->text) : "";
    answer = GateAnswer::waitFor(
        {.text = fmt::format(R"(check "{}" to pass{})", name, state), .elapsed = unanswered});
  }
  return answer;
}

std::optional<Wait> CheckWatch::awaitReadingsSince(Instant since) {
  std::optional<Wait> wait;
  const std::lock_guard lock(mutex_);
  for (Watched& watched : watched_) {
    if (watched.lastAskedAt >= since) continue;
    if (std::exchange(watched.hurriedFor, since) != since) watched.dueAt = clock_.now();
    wait = Wait{fmt::format(R"(a fresh reading of check "{}")", watched.check->name)};
  }
  return wait;
}

}  // namespace snp
