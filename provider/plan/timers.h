#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "base/time.h"

namespace snp {

// How long conditions have held without a break. `Condition` is an enum.
template <class Condition>
class Timers {
 public:
  // Counts that belong to a condition. When one changes, its timer starts again.
  using Counts = std::array<int, 3>;

  // Forgets the conditions that were not asked about since the last call.
  void advance(Instant now) {
    now_ = now;
    alarm_.reset();
    std::erase_if(timers_, [](const auto& entry) { return !entry.second.asked; });
    for (auto& [key, timer] : timers_) timer.asked = false;
  }

  // For a step in which the conditions cannot be asked about.
  void keepAll() {
    for (auto& [key, timer] : timers_) timer.asked = true;
  }

  // To be asked only while the condition holds. `subject` is the uid or name of what it holds for.
  Duration heldFor(Condition condition, const std::string& subject, Counts counts = {}) {
    Timer& timer = timers_.try_emplace({condition, subject, counts}, Timer{now_}).first->second;
    timer.asked = true;
    return now_ - timer.since;
  }

  // These two set the alarm for the moment at which their answer turns to yes.
  bool hasHeld(Condition condition, const std::string& subject, Duration length, Counts counts = {}) {
    return hasPassed(now_ - heldFor(condition, subject, counts) + length);
  }

  bool hasPassed(Instant moment) {
    if (moment > now_) setAlarm(moment);
    return moment <= now_;
  }

  void setAlarm(Instant moment) { alarm_ = std::min(moment, alarm_.value_or(moment)); }
  // The earliest that was set since advance().
  std::optional<Instant> alarm() const { return alarm_; }

 private:
  struct Timer {
    Instant since;
    bool asked = true;
  };

  Instant now_;
  std::optional<Instant> alarm_;
  std::map<std::tuple<Condition, std::string, Counts>, Timer> timers_;
};

}  // namespace snp
