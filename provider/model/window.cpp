#include "model/window.h"

#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.h"

namespace snp {
namespace {

constexpr int daysInWeek = 7;

absl::TimeZone zoneOf(const Window& window) {
  absl::TimeZone zone = absl::UTCTimeZone();
  if (!window.timeZone.empty()) absl::LoadTimeZone(window.timeZone, &zone);
  return zone;
}

absl::Time toAbsl(WallTime time) {
  return absl::FromUnixMillis(time.time_since_epoch().count());
}

// Those from a week ago to a week ahead, in order.
std::vector<WallTime> openingsAround(const Window& window, WallTime now) {
  const absl::TimeZone zone = zoneOf(window);
  const absl::CivilDay today = absl::ToCivilDay(toAbsl(now), zone);
  std::vector<WallTime> openings;
  for (absl::CivilDay day = today - daysInWeek - 1; day <= today + daysInWeek; ++day) {
    if (!window.days.empty() && !window.days.contains(static_cast<int>(absl::GetWeekday(day)))) continue;
    const absl::CivilSecond opening = absl::CivilSecond(day) + window.start / 1s;
    openings.emplace_back(Duration(absl::ToUnixMillis(absl::FromCivil(opening, zone))));
  }
  return openings;
}

}  // namespace

bool Window::isOpen(WallTime now) const {
  return std::ranges::any_of(openingsAround(*this, now),
                             [&](WallTime opening) { return opening <= now && now < opening + length; });
}

std::string Window::nextOpening(WallTime now) const {
  const std::vector<WallTime> openings = openingsAround(*this, now);
  const WallTime next = *std::ranges::upper_bound(openings, now);
  return fmt::format("{} {} (in {})", absl::FormatTime("%a %Y-%m-%d %H:%M", toAbsl(next), zoneOf(*this)),
                     timeZone.empty() ? "UTC" : timeZone,
                     formatDuration(std::chrono::ceil<std::chrono::minutes>(next - now)));
}

std::optional<int> parseWeekday(std::string_view text) {
  constexpr std::array<std::string_view, daysInWeek> names = {"monday", "tuesday",  "wednesday", "thursday",
                                                              "friday", "saturday", "sunday"};
  constexpr size_t shortest = 2;
  const std::string word = lowerCase(trim(text));
  const auto* name = std::ranges::find_if(names, [&](std::string_view day) { return day.starts_with(word); });
  if (word.size() < shortest || name == names.end()) return std::nullopt;
  return static_cast<int>(name - names.begin());
}

std::optional<Duration> parseTimeOfDay(std::string_view text) {
  const auto parts = split(trim(text), ':');
  if (parts.size() != 2 || parts[1].size() != 2) return std::nullopt;
  const int64_t hour = parseInteger(parts[0]).value_or(-1);
  const int64_t minute = parseInteger(parts[1]).value_or(-1);
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59) return std::nullopt;
  return 1h * hour + 1min * minute;
}

bool isTimeZone(const std::string& name) {
  absl::TimeZone zone;
  return absl::LoadTimeZone(name, &zone);
}

}  // namespace snp
