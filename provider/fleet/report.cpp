#include "fleet/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace snp::fleet {

std::vector<Drift> ClusterView::drift() const {
  std::vector<Drift> all;
  for (const auto& pool : pools) all.insert(all.end(), pool.drift.begin(), pool.drift.end());
  return all;
}

std::string ClusterView::state() const {
  if (reach != Reach::read) return reach == Reach::absent ? "absent" : "unreadable";
  if (!drift().empty()) return "drifted";
  if (std::ranges::any_of(pools, &PoolView::rolling)) return "rolling";
  return pools.empty() ? "empty" : "clean";
}

bool hasDrift(const Report& report) {
  return std::ranges::any_of(report, [](const ClusterView& cluster) { return !cluster.drift().empty(); });
}

bool isComplete(const Report& report) {
  return std::ranges::count(report, ClusterView::Reach::read, &ClusterView::reach) == std::ssize(report);
}

std::string tableOf(const Report& report) {
  constexpr size_t columns = 8;
  std::vector<std::array<std::string, columns>> rows{
      {"STAGE", "CLUSTER", "STATE", "POOL", "FIELD", "DECLARED", "FOUND", "ID"}};
  for (const auto& cluster : report) {
    const auto drift = cluster.drift();
    if (drift.empty()) rows.push_back({cluster.stage, cluster.name, cluster.state()});
    for (const auto& [pool, field, declared, found, id] : drift)
      rows.push_back({cluster.stage, cluster.name, cluster.state(), pool, field, declared, found, id});
  }
  std::array<size_t, columns> widths{};
  for (const auto& row : rows) {
    for (size_t at = 0; at < columns; ++at) widths[at] = std::max(widths[at], row[at].size());
  }
  std::vector<std::string> lines;
  for (const auto& row : rows) {
    std::string line;
    for (size_t at = 0; at < columns; ++at) line += fmt::format("{:{}}  ", row[at], widths[at]);
    lines.emplace_back(trim(line));
  }
  for (const auto& cluster : report) {
    if (!cluster.problem.empty()) lines.push_back(fmt::format("{}: {}", cluster.name, cluster.problem));
  }
  return join(lines, "\n");
}

}  // namespace snp::fleet
