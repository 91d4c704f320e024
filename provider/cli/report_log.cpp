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
      if (phase.beginsStep) rows += row({formatTime(phase.at), phase.name});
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

std::string receiptSection(const Record& record, const RunEntry& run) {
  const Receipt& receipt = record.log.receipt;
  if (receipt.runs == 0 || run.startedAt < record.log.startedAt) return "";
  std::string services;
  for (const auto& [key, harm] : receipt.services) {
    services +=
        row({key, formatDuration(receipt.withoutEndpoint(harm)), std::to_string(harm.stoppedWhileListed)},
            "td", true);
  }
  if (receipt.servicesLeftOut) services += row({"and more"});
  std::string unobserved;
  for (const TimeSpan& span : receipt.unobservedSpans)
    unobserved += row({formatTime(span.from), formatDuration(span.to - span.from)});
  return fmt::format("<h2>Receipt</h2>\n<p>{}, from {} to {}. {}</p>\n", counted(receipt.runs, "run"),
                     formatTime(receipt.from), formatTime(receipt.until), escapeHtml(receipt.text())) +
         section("Services that were harmed",
                 {"Service", "no ready endpoint for", "pods stopped while listed"}, services) +
         section("Time that was not observed", {"from", "for"}, unobserved);
}

std::string logSections(const Record& record, const RunEntry& run) {
  if (record.log.startedAt == WallTime() || run.startedAt < record.log.startedAt) return "";
  return stepsAndHolds(record) + shortfalls(record.log) + readings(record.log);
}

}  // namespace snp::cli
