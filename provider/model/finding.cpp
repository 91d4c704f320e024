#include "model/finding.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace snp {

Findings withSeverity(const Findings& findings, Severity severity) {
  Findings chosen;
  std::ranges::copy_if(findings, std::back_inserter(chosen),
                       [&](const Finding& f) { return f.severity == severity; });
  return chosen;
}

bool blocks(const Findings& findings) {
  return std::ranges::any_of(findings, [](const Finding& f) { return f.severity == Severity::blocker; });
}

std::string describe(const Findings& findings, PlanFormat format) {
  const size_t mostPerCode = format == PlanFormat::brief ? 5 : findings.size();
  std::map<std::string, std::vector<const Finding*>> byCode;
  for (const auto& finding : findings) byCode[finding.code].push_back(&finding);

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

}  // namespace snp
