#include "base/time.h"

#include <absl/time/time.h>
#include <fmt/core.h>

namespace snp {
namespace {

std::string formatAs(const char* layout, WallTime time) {
  return absl::FormatTime(layout, absl::FromUnixMillis(time.time_since_epoch().count()), absl::UTCTimeZone());
}

}  // namespace

std::optional<Duration> parseDuration(std::string_view text) {
  absl::Duration parsed;
  if (text.find('\0') != std::string_view::npos || !absl::ParseDuration(std::string(text), &parsed) ||
      parsed < absl::ZeroDuration() || parsed > absl::Hours(24 * 3650)) {
    return std::nullopt;
  }
  return Duration(absl::ToInt64Milliseconds(parsed));
}

std::string formatDuration(Duration duration) {
  if (duration > 0s && duration < 1s) return fmt::format("{}ms", duration.count());
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(duration).count();
  std::string text;
  if (seconds >= 3600) text += fmt::format("{}h", seconds / 3600);
  if (seconds / 60 % 60 > 0) text += fmt::format("{}m", seconds / 60 % 60);
  if (seconds % 60 > 0) text += fmt::format("{}s", seconds % 60);
  return text.empty() ? "0s" : text;
}

std::optional<WallTime> parseTime(std::string_view rfc3339) {
  absl::Time parsed;
  if (!absl::ParseTime(absl::RFC3339_full, std::string(rfc3339), &parsed, nullptr) ||
      absl::AbsDuration(parsed - absl::UnixEpoch()) > absl::Hours(24 * 366 * 10000)) {
    return std::nullopt;
  }
  return WallTime(Duration(absl::ToUnixMillis(parsed)));
}

std::string formatTime(WallTime time) {
  return formatAs("%Y-%m-%dT%H:%M:%SZ", time);
}

std::string formatMicroTime(WallTime time) {
  return formatAs("%Y-%m-%dT%H:%M:%E6SZ", time);
}

}  // namespace snp
