#include "cli/report_log.h"

#include "base/text.h"
#include "cli/html.h"

namespace snp::cli {
namespace {

std::string row(const std::vector<std::string>& cells, const char* tag = "td", bool isBad = false) {
  std::string html = isBad ? "<tr class='bad'>" : "<tr>";
  for (const auto& cell : cells) html += fmt::format("<{0}>{1}</{0}>", tag, escapeHtml(cell));
  return html + "</tr>\n";
}

std::string section(const char* title, const std::vector<std::string>& headings, const std::string& rows) {
  return rows.empty() ? ""
                      : fmt::format("<h2>{}</h2>\n<table class='log'>{}{}</table>\n", title,
                                    row(headings, "th"), rows);
}

std::string stepsAndHolds(const Record& record) {
  std::string rows;
  for (const RunEntry& run : record.history) {
    if (run.startedAt < record.log.startedAt) continue;
    for (const PhaseStart& phase : run.phases) {
      if (phase.name.starts_with("Step ")) rows += row({formatTime(phase.at), phase.name});
    }
    if (run.outcome == "Held" && run.endedAt) rows += row({formatTime(*run.endedAt), run.message});
  }
  return section("Steps and holds", {"when", "what"}, rows);
}

std::string shortfalls(const RolloutLog& log) {
  std::string gaps;
  std::string others;
  for (const auto& [workload, shortfall] : log.shortfalls) {
    const bool isGap = shortfall.fewestReady == 0;
    const std::string fewest =
        fmt::format("{} of {}{}", shortfall.fewestReady, shortfall.readyBefore, isGap ? ", a gap" : "");
    (isGap ? gaps : others) += row({workload, fewest, std::to_string(shortfall.pods),
                                    formatTime(shortfall.firstAt), formatDuration(shortfall.length)},
                                   "td", isGap);
  }
  if (log.shortfallsLeftOut > 0)
    others += row({fmt::format("and {}", counted(log.shortfallsLeftOut, "more eviction"))});
  return section("Workloads that we left short",
                 {"workload", "fewest ready", "pods stopped first", "from", "short for"}, gaps + others);
}

std::string readings(const RolloutLog& log) {
  std::string rows;
  for (const auto& [check, list] : log.readings) {
    for (const CheckReading& reading : list) {
      rows += row({check, formatTime(reading.at), nameOf(reading.verdict), reading.text}, "td",
                  reading.verdict != CheckReading::Verdict::good);
    }
  }
  return section("Checks", {"check", "when", "verdict", "reading"}, rows);
}

}  // namespace

std::string logSections(const Record& record, const RunEntry& run) {
  if (record.log.startedAt == WallTime() || run.startedAt < record.log.startedAt) return "";
  return stepsAndHolds(record) + shortfalls(record.log) + readings(record.log);
}

}  // namespace snp::cli
