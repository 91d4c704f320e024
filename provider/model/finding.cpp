#include "model/finding.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace snp {
namespace {

constexpr size_t mostInBrief = 5;

}  // namespace

Findings withSeverity(const Findings& findings, Severity severity) {
  Findings chosen;
  std::ranges::copy_if(findings, std::back_inserter(chosen),
                       [&](const Finding& f) { return f.severity() == severity; });
  return chosen;
}

bool blocks(const Findings& findings) {
  return std::ranges::any_of(findings, &Finding::blocks);
}

std::string describe(const Findings& findings, PlanFormat format) {
  const size_t mostPerCode = format == PlanFormat::brief ? mostInBrief : findings.size();
  std::map<std::string_view, std::vector<const Finding*>> byCode;
  for (const auto& finding : findings) byCode[finding.code.name].push_back(&finding);

  std::vector<std::string> lines;
  for (const auto& [code, group] : byCode) {
    const size_t shown = std::min(group.size(), mostPerCode);
    for (size_t index = 0; index < shown; ++index) {
      const Finding& finding = *group[index];
      lines.push_back(fmt::format("  {}: {}.", finding.subject, finding.cause));
      const bool last = index + 1 == shown;
      if (last && group.size() > shown)
        lines.push_back(fmt::format("  ... and {} more. {}", group.size() - shown, howToSeeAll));
      if (last || group[index + 1]->wayOn != finding.wayOn) {
        lines.push_back(fmt::format("    {}{}[{}]", finding.wayOn, finding.wayOn.empty() ? "" : " ", code));
      }
    }
  }
  return join(lines, "\n");
}

std::string markdownOf(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text +=
        fmt::format("\n- {} `{}`",
                    escapeMarkdown(fmt::format("{}: {}. {}", finding.subject, finding.cause, finding.wayOn)),
                    finding.code.name);
  }
  return text;
}

std::string planLinesOf(const Findings& findings, PlanFormat format) {
  const bool markdown = format == PlanFormat::markdown;
  std::map<std::string_view, size_t> counts;
  size_t hidden = 0;
  std::string text;
  for (const Finding& note : withSeverity(findings, Severity::note)) {
    // What the user gives up is never cut short.
    if (format == PlanFormat::brief && !note.isAccepted() && ++counts[note.code.name] > mostInBrief) {
      ++hidden;
      continue;
    }
    const std::string line = note.isAccepted() ? fmt::format("Accepted for {}: {}.", note.subject, note.cause)
                                               : fmt::format("{}: {}.{}{}", note.subject, note.cause,
                                                             note.wayOn.empty() ? "" : " ", note.wayOn);
    text += markdown ? "\n- " + escapeMarkdown(line) : "\n  " + line;
  }
  if (hidden > 0) text += fmt::format("\n  ... and {} more. {}", hidden, howToSeeAll);
  return markdown && !text.empty() ? "\n" + text : text;
}

}  // namespace snp
