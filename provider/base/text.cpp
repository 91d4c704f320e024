#include "base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <numeric>
#include <utility>

namespace snp {
namespace {

// Debian's Abseil has a string_view of its own.
absl::string_view forAbseil(std::string_view text) {
  return {text.data(), text.size()};
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  if (text.empty()) return {};
  return absl::StrSplit(forAbseil(text), separator);
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string listSome(const std::vector<std::string>& names, size_t most) {
  if (names.size() <= most) return join(names, ", ");
  return fmt::format("{} and {} more",
                     fmt::join(names.begin(), names.begin() + static_cast<long>(most), ", "),
                     names.size() - most);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string_view trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(forAbseil(text));
  return {trimmed.data(), trimmed.size()};
}

std::string lowerCase(std::string_view text) {
  return absl::AsciiStrToLower(forAbseil(text));
}

std::string escapeMarkdown(std::string_view text) {
  constexpr std::string_view markup = R"(\`*_[]<>|&~)";
  std::string escaped;
  for (const char letter : text) {
    if (markup.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter == '\n' ? ' ' : letter;
  }
  return escaped;
}

size_t editDistance(const std::string& from, const std::string& to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t best = std::min({row[at] + 1, row[at - 1] + 1, diagonal + (letter == to[at - 1] ? 0 : 1)});
      diagonal = std::exchange(row[at], best);
    }
  }
  return row.back();
}

std::optional<int64_t> parseInteger(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace snp
