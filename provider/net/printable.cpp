#include "net/printable.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <utf8.h>

#include <algorithm>

#include "base/secret.h"

namespace snp {
namespace {

bool isObeyed(char32_t point) {
  const bool isControl = (point < 0x20 && point != '\n') || (point >= 0x7F && point < 0xA0);
  const bool breaksLine = point == 0x2028 || point == 0x2029;
  const bool marksDirection = point == 0x061C || point == 0x200E || point == 0x200F;
  const bool reorders = (point >= 0x202A && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
  return isControl || breaksLine || marksDirection || reorders;
}

// GitHub Actions obeys a line that starts with `::name`, and Terraform may wrap a line before any word.
void breakWorkflowCommands(std::string& text) {
  for (size_t at = text.find("::"); at != std::string::npos; at = text.find("::", at + 1)) {
    const bool startsWord = at == 0 || !absl::ascii_isgraph(static_cast<unsigned char>(text[at - 1]));
    if (startsWord && absl::ascii_isalpha(static_cast<unsigned char>(text[at + 2]))) text.insert(at + 1, " ");
  }
}

}  // namespace

std::string printable(const std::string& text) {
  std::u32string points = utf8::utf8to32(utf8::replace_invalid(redact(text)));
  std::ranges::replace(points, U'\t', U' ');
  std::ranges::replace_if(points, isObeyed, U'?');
  // Pulumi's colour tags, and the commands of GitHub Actions, Azure Pipelines and TeamCity.
  std::string clean = absl::StrReplaceAll(
      utf8::utf32to8(points),
      {{"<{%", "<{ %"}, {"##[", "# #["}, {"##vso[", "# #vso["}, {"##teamcity[", "# #teamcity["}});
  breakWorkflowCommands(clean);
  return clean;
}

std::string withoutLineBreaks(const std::string& text) {
  // Secrets go first, since one that lost its line breaks would no longer be recognised.
  const std::string redacted = redact(text);
  return absl::StrJoin(absl::StrSplit(redacted, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty()), " ");
}

std::string withoutClock(const std::string& statusLine) {
  const size_t counts = std::min(statusLine.rfind(" Pods: "), statusLine.size());
  const std::string start = statusLine.substr(0, counts);
  return (start.ends_with(").") ? start.substr(0, start.rfind(" (")) : start) + statusLine.substr(counts);
}

}  // namespace snp
