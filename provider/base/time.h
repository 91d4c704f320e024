#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace snp {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
// For intervals. Comparable only within one process.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
// For display, and for times that other machines wrote.
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

// Reads "90s", "1h 30m", "10 min", "7d" or "0". Negative durations and those above ten years are refused.
std::optional<Duration> parseDuration(std::string_view text);
// Whole seconds from one second up: "1h30m", "45s", "250ms".
std::string formatDuration(Duration duration);

std::optional<WallTime> parseTime(std::string_view rfc3339);
// RFC 3339 in UTC, to the second.
std::string formatTime(WallTime time);
// With exactly six fractional digits, as a Lease needs.
std::string formatMicroTime(WallTime time);

}  // namespace snp
