#include "plan/preflight/change_plan.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace snp {
namespace {

using Row = std::array<std::string, 7>;

std::string roughly(Duration duration) {
  const Duration step = duration >= 10min ? 1min : duration >= 1min ? 5s : 1s;
  return formatDuration((duration + step / 2) / step * step);
}

// The longest part comes first.
std::string textOf(const Estimate& estimate) {
  std::vector<std::pair<Duration, std::string>> parts{
      {estimate.boot.value_or(0s), "for the new nodes to boot, as they did last time"},
      {estimate.moves,
       "to move the pods" +
           (estimate.slowest.empty() ? "" : fmt::format(" ({} is the slowest)", estimate.slowest))},
      {estimate.soak, "to soak"},
      {estimate.removal, "to clear and remove the old machines"}};
  std::ranges::stable_sort(parts, std::greater{}, [](const auto& part) { return part.first; });
  std::vector<std::string> texts;
  for (const auto& [time, purpose] : parts) {
    if (time > 0s) texts.push_back(fmt::format("{} {}", roughly(time), purpose));
  }
  return fmt::format("It should take about {}{}{}{}.{}", roughly(estimate.total()),
                     estimate.batches > 1 ? fmt::format(", in {} batches", estimate.batches) : "",
                     texts.empty() ? "" : ": ", join(texts, "; "),
                     estimate.boot ? "" : " Add the new nodes' boot, which no earlier rollout has timed.");
}

std::string someOf(const std::vector<std::string>& names, PlanFormat format) {
  const size_t most = format == PlanFormat::brief ? 10 : names.size();
  return fmt::format("{}.{}", listSome(names, most),
                     names.size() > most ? std::string(" ") + howToSeeAll : "");
}

std::vector<Row> rowsOf(const std::vector<WorkloadPlan>& workloads) {
  std::vector<Row> rows{{"Workload", "Kind", "Pods", "Method", "Fewest ready", "Time", "Reason"}};
  for (const WorkloadPlan& plan : workloads) {
    const std::string files =
        plan.localFiles.empty() ? "" : "; leaves the files in " + join(plan.localFiles, ", ");
    rows.push_back({plan.key(), plan.kind, std::to_string(plan.pods), std::string(nameOf(plan.method)),
                    fmt::format("{} of {}", plan.fewestReady, plan.ready),
                    plan.time ? roughly(*plan.time) : "unknown", plan.reason + files});
  }
  return rows;
}

// Indented, so that Terraform does not wrap it.
std::string tableOf(const std::vector<Row>& rows) {
  std::array<size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (size_t column = 0; column + 1 < row.size(); ++column)
      widths.at(column) = std::max(widths.at(column), row.at(column).size());
  }
  std::string text;
  for (const Row& row : rows) {
    text += "\n";
    for (size_t column = 0; column < row.size(); ++column)
      text += fmt::format("  {:{}}", row.at(column), widths.at(column));
  }
  return text;
}

std::string markdownOf(const std::vector<Row>& rows) {
  std::string text;
  for (const Row& row : rows) {
    text += "\n|";
    for (const std::string& cell : row) text += fmt::format(" {} |", escapeMarkdown(cell));
    if (&row == &rows.front()) text += "\n|---|---|---|---|---|---|---|";
  }
  return text;
}

}  // namespace

const char* Estimate::longestPart() const {
  const Duration longest = std::max({boot.value_or(0s), moves, soak, removal});
  if (longest == moves) return "moves";
  if (longest == soak) return "soak";
  return longest == removal ? "removal" : "boot";
}

std::string ChangePlan::text(PlanFormat format) const {
  if (workloads.empty()) return {};
  std::vector<std::string> untimed;
  std::vector<std::string> runningShort;
  for (const WorkloadPlan& plan : workloads) {
    if (!plan.time) untimed.push_back(plan.key());
    if (plan.runsShort())
      runningShort.push_back(fmt::format("{} ({} of {})", plan.key(), plan.fewestReady, plan.ready));
  }
  std::vector<std::string> lines{textOf(estimate)};
  if (!untimed.empty()) lines.push_back("Add the wait for " + someOf(untimed, format));
  lines.push_back(runningShort.empty() ? "No workload will run short of ready pods."
                                       : "Short of ready pods for a while: " + someOf(runningShort, format));
  if (format == PlanFormat::table) lines.push_back(tableOf(rowsOf(workloads)));
  if (format == PlanFormat::markdown) lines.push_back(markdownOf(rowsOf(workloads)));
  return join(lines, "\n");
}

}  // namespace snp
