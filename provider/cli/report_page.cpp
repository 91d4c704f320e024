#include "cli/report_page.h"

#include <algorithm>

#include "base/text.h"
#include "cli/html.h"
#include "cli/report_charts.h"
#include "cli/report_log.h"

namespace snp::cli {
namespace {

constexpr size_t mostRanked = 3;

struct Span {
  std::string name;
  Duration length;
  Duration from = 0s;
};

std::string note(const std::string& text) {
  return "<p class='faint'>" + escapeHtml(text) + "</p>\n";
}

// The runs of the timeline's change, or else the last one.
std::vector<RunEntry> runsOf(const Record& record) {
  std::vector<RunEntry> runs = record.history;
  std::erase_if(runs, [&](const RunEntry& run) {
    if (!record.timeline) return true;
    const WallTime first = record.timeline->startedAt;
    return run.startedAt < first || (run.startedAt > first && !run.timelineFrom);
  });
  return runs.empty() ? std::vector{record.history.back()} : runs;
}

Duration endOf(const RunEntry& run) {
  const WallTime last = run.endedAt.value_or(run.phases.empty() ? run.startedAt : run.phases.back().at);
  return run.timelineFrom.value_or(0s) + std::max<Duration>(last - run.startedAt, 0s);
}

std::vector<Span> phasesOf(const std::vector<RunEntry>& runs, Duration length) {
  std::vector<Span> spans;
  for (const RunEntry& run : runs) {
    for (const auto& phase : run.phases) {
      const Duration at = run.timelineFrom.value_or(0s) + (phase.at - run.startedAt);
      const Duration from = std::clamp<Duration>(at, spans.empty() ? 0s : spans.back().from, length);
      if (!spans.empty()) spans.back().length = from - spans.back().from;
      spans.push_back({phase.name, length - from, from});
    }
  }
  return spans;
}

std::vector<Span> movesOf(const std::vector<Track>& tracks) {
  std::vector<Span> spans;
  for (const auto& track : tracks) {
    if (track.moving > 0s) spans.push_back({track.name, track.moving});
  }
  return spans;
}

std::string ranking(const char* title, std::vector<Span> spans) {
  std::string rows;
  for (size_t rank = 0; rank < mostRanked && !spans.empty(); ++rank) {
    const auto longest = std::ranges::max_element(spans, {}, &Span::length);
    rows += fmt::format("<tr><td>{}</td><td class='figure'>{}</td></tr>", escapeHtml(longest->name),
                        formatDuration(longest->length));
    spans.erase(longest);
  }
  return rows.empty() ? "" : fmt::format("<div><h3>{}</h3><table>{}</table></div>\n", title, rows);
}

std::string heading(const Record& record, const std::vector<RunEntry>& runs, Duration length) {
  const RunEntry& run = runs.back();
  const std::string outcome = run.outcome == "RolledBack" ? "Rolled back"
                              : run.endedAt               ? run.outcome
                                                          : "Not ended";
  return fmt::format("<h1>{}: <span class='{}'>{}</span></h1>\n", escapeHtml(record.name),
                     run.outcome == "Finished" || run.outcome == "Held" ? "good" : "bad",
                     escapeHtml(outcome)) +
         note(fmt::format("Lineage {}. The charts cover {} from {}{}.", record.lineage,
                          formatDuration(length), formatTime(runs.front().startedAt),
                          runs.size() > 1 ? ", without the time between runs" : "")) +
         "<p>" + escapeHtml(runs.front().purpose) + "</p>\n<p>" +
         escapeHtml(run.endedAt ? run.message
                                : "This run is still going, or has died: see safenodepool status.") +
         "</p>\n";
}

std::string nodesSection(const Timeline& timeline, const Charts& charts) {
  std::string html = "<h2>Nodes</h2>\n" + Charts::nodeLegend() + charts.axis();
  for (const auto& track : timeline.nodes) html += charts.node(track);
  if (timeline.nodesLeftOut > 0)
    html += note(
        fmt::format("Left out to keep the record small: {}.", counted(timeline.nodesLeftOut, "more node")));
  return html;
}

std::string workloadsSection(const Timeline& timeline, const Charts& charts) {
  std::string html = "<h2>Ready pods</h2>\n";
  if (timeline.workloads.empty()) return html + note("No workload had to move.");
  html += note(
              "On the right: the fewest seen ready, of those ready at first. A brief dip may not show "
              "here; each that we caused is listed below.") +
          charts.axis();
  Table<std::string> rows;
  for (const auto& track : timeline.workloads) rows[track.name] += charts.workload(track);
  for (const auto& [name, row] : rows) html += row;
  if (timeline.workloadsLeftOut > 0) {
    html += note(fmt::format("Left out to keep the record small: {}.",
                             counted(timeline.workloadsLeftOut, "more workload")));
  }
  return html;
}

}  // namespace

Result<std::string> reportPage(const Record& record) {
  if (record.history.empty())
    return fail(ErrorKind::notFound, "the record of {} has no run yet. Apply a change first.", record.name);
  const std::vector<RunEntry> runs = runsOf(record);
  const bool sampled = record.timeline && runs.front().startedAt == record.timeline->startedAt;
  const Timeline timeline = sampled ? record.timeline.value_or(Timeline{}) : Timeline{};
  const Duration length = std::max(endOf(runs.back()), timeline.length);
  const Charts charts(length);
  const std::vector<Span> phases = phasesOf(runs, length);

  std::string body = heading(record, runs, length) + receiptSection(record, runs.back());
  if (!phases.empty()) {
    body += "<h2>What took longest</h2>\n<div class='columns'>" + ranking("Phases", phases) +
            ranking("Nodes to empty", movesOf(timeline.nodes)) +
            ranking("Workloads to move", movesOf(timeline.workloads)) + "</div>\n<h2>Phases</h2>\n" +
            charts.axis();
  }
  for (const auto& phase : phases) body += charts.phase(phase.name, phase.from, phase.from + phase.length);
  body +=
      sampled
          ? nodesSection(timeline, charts) + workloadsSection(timeline, charts)
          : note("The record has no rollout's timeline, so this is its last run, without nodes and pods.");
  if (timeline.thinned)
    body += note("Some rows changed too often to keep each change. Their lowest values were kept.");
  return htmlPage("Rollout of " + record.name, body + logSections(record, runs.back()));
}

}  // namespace snp::cli
