#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/time.h"

namespace snp {

// When nodes may change: `rollout.window`.
struct Window {
  std::set<int> days;   // on which it opens, from 0 for Monday; empty: every day
  Duration start = 0s;  // after midnight, by the zone's clocks
  Duration length = 0s;
  std::string timeZone;  // empty: UTC

  bool isOpen(WallTime now) const;
  // The first opening after `now`, such as "Sat 2027-01-02 22:00 Europe/Zurich (in 5h)".
  std::string nextOpening(WallTime now) const;
};

// "Mon" or "monday".
std::optional<int> parseWeekday(std::string_view text);
// "22:00".
std::optional<Duration> parseTimeOfDay(std::string_view text);
// Whether this machine's time zone database has the name.
bool isTimeZone(const std::string& name);

}  // namespace snp
