#include "base/time.h"

#include <absl/strings/numbers.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <map>

#include "base/text.h"

namespace snp {
namespace {

std::string formatAs(const char* layout, WallTime time) {
  return absl::FormatTime(layout, absl::FromUnixMillis(time.time_since_epoch().count()), absl::UTCTimeZone());
}

// "1.5" and "hours".
std::optional<absl::Duration> parseTerm(std::string_view number, std::string_view unit) {
  static const std::map<std::string_view, absl::Duration> lengths = {
      {"ns", absl::Nanoseconds(1)},  {"us", absl::Microseconds(1)}, {"ms", absl::Milliseconds(1)},
      {"s", absl::Seconds(1)},       {"sec", absl::Seconds(1)},     {"second", absl::Seconds(1)},
      {"seconds", absl::Seconds(1)}, {"m", absl::Minutes(1)},       {"min", absl::Minutes(1)},
      {"minute", absl::Minutes(1)},  {"minutes", absl::Minutes(1)}, {"h", absl::Hours(1)},
      {"hour", absl::Hours(1)},      {"hours", absl::Hours(1)},     {"d", absl::Hours(24)},
      {"day", absl::Hours(24)},      {"days", absl::Hours(24)}};
  const auto length = lengths.find(unit);
  double count = 0;
  if (length == lengths.end() || !absl::SimpleAtod(std::string(number), &count)) return std::nullopt;
  return length->second * count;
}

// Takes the leading letters of that set off the text, and the spaces after them.
std::string_view takeWord(std::string_view& text, std::string_view letters) {
  const std::string_view word = text.substr(0, text.find_first_not_of(letters));
  text = trim(text.substr(word.size()));
  return word;
}

}  // namespace

std::optional<Duration> parseDuration(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text == "0") return 0s;
  if (text.empty()) return std::nullopt;
  absl::Duration sum;
  while (!text.empty()) {
    const std::string_view number = takeWord(text, "0123456789.");
    const auto term = parseTerm(number, takeWord(text, "abcdefghijklmnopqrstuvwxyz"));
    if (!term) return std::nullopt;
    sum += *term;
  }
  if (sum > absl::Hours(24 * 3650)) return std::nullopt;
  return Duration(absl::ToInt64Milliseconds(sum));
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
