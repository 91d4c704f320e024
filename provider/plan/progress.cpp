#include "plan/progress.h"

#include <fmt/format.h>

#include "base/text.h"

namespace snp {

Progress Progress::of(const PodCounts& pods, const std::vector<Wait>& waits) {
  Progress progress;
  for (size_t state = 0; state < podStateNames.size(); ++state) {
    if (pods.at(state) > 0) progress.pods.emplace_back(podStateNames.at(state), pods.at(state));
  }
  progress.causes.reserve(waits.size());
  for (const Wait& wait : waits)
    progress.causes.push_back(
        {wait.cause.empty() ? wait.text : std::string(wait.cause), wait.count, wait.text});
  return progress;
}

std::string Progress::podsText() const {
  std::vector<std::string> parts;
  parts.reserve(pods.size());
  for (const auto& [state, count] : pods) parts.push_back(fmt::format("{} {}", count, state));
  return join(parts, ", ");
}

std::string Progress::causesText() const {
  std::vector<std::string> parts;
  parts.reserve(causes.size());
  for (const Cause& cause : causes) parts.push_back(fmt::format("{} for {}", cause.waits, cause.name));
  return join(parts, ", ");
}

std::vector<std::string> Progress::lines() const {
  std::vector<std::string> lines;
  if (!pods.empty()) lines.push_back(fmt::format("Pods: {}.", podsText()));
  for (const Cause& cause : causes) {
    const std::string example =
        cause.longest == cause.name ? "" : (cause.waits > 1 ? ", such as " : ": ") + cause.longest;
    lines.push_back(fmt::format("{} for {}{}.", counted(cause.waits, "wait"), cause.name, example));
  }
  return lines;
}

}  // namespace snp
