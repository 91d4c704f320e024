#include "cli/report_charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/html.h"

namespace snp::cli {
namespace {

struct Look {
  NodeState state;
  const char* style;
  const char* label;
};

constexpr std::array looks{
    Look{NodeState::notReady, "phase", "starting or not ready"},
    Look{NodeState::serving, "serving", "serving"}, Look{NodeState::emptying, "emptying", "pods leaving"},
    Look{NodeState::empty, "empty", "empty"}, Look{NodeState::closed, "closed", "cordoned"}};

std::string row(const std::string& name, const std::string& drawing, const std::string& figure) {
  return fmt::format("<div class='row'><span>{}</span>{}<span class='figure'>{}</span></div>\n",
                     escapeHtml(name), drawing, figure);
}

Duration tickFor(Duration length) {
  constexpr int mostTicks = 7;
  for (const Duration tick :
       std::array<Duration, 11>{1s, 2s, 5s, 10s, 30s, 1min, 2min, 5min, 10min, 30min, 1h}) {
    if (length <= tick * mostTicks) return tick;
  }
  return std::chrono::ceil<std::chrono::hours>(length / mostTicks);
}

}  // namespace

Charts::Charts(Duration length) : length_(std::max<Duration>(length, 1s)) {}

double Charts::percent(Duration at) const {
  return std::clamp(100.0 * static_cast<double>(at.count()) / static_cast<double>(length_.count()), 0.0,
                    100.0);
}

std::string Charts::axis() const {
  std::string ticks;
  for (Duration at = 0s; at <= length_; at += tickFor(length_)) {
    ticks += fmt::format("<text x='{:.2f}%' y='12' text-anchor='middle'>{}</text>", percent(at),
                         at == 0s ? "0" : formatDuration(at));
  }
  return row("", "<svg class='axis'>" + ticks + "</svg>", "");
}

std::string Charts::bar(const char* style, const std::string& label, Duration from, Duration to) const {
  constexpr double thinnest = 0.3;
  const double left = std::min(percent(from), 100 - thinnest);
  return fmt::format(
      "<rect class='{}' x='{:.2f}%' width='{:.2f}%' height='100%'><title>{}: {}</title></rect>", style, left,
      std::max(percent(to) - left, thinnest), escapeHtml(label),
      formatDuration(std::max<Duration>(to - from, 0s)));
}

std::string Charts::phase(const std::string& name, Duration from, Duration to) const {
  return row(name, "<svg>" + bar("phase", name, from, to) + "</svg>", formatDuration(to - from));
}

std::string Charts::node(const Track& track) const {
  std::string bars;
  std::string last;
  for (size_t index = 0; index < track.points.size(); ++index) {
    const TrackPoint& point = track.points[index];
    last = point.value == static_cast<int>(NodeState::gone) ? "removed" : "kept";
    const Duration end = index + 1 < track.points.size() ? track.points[index + 1].at : length_;
    for (const Look& look : looks) {
      if (static_cast<int>(look.state) == point.value) bars += bar(look.style, look.label, point.at, end);
    }
  }
  return row(track.name, "<svg>" + bars + "</svg>", last);
}

std::string Charts::workload(const Track& track) const {
  if (track.points.empty()) return "";
  const int before = track.points.front().value;
  const int fewest = std::ranges::min(track.points, {}, &TrackPoint::value).value;
  const int most = std::max(1, std::ranges::max(track.points, {}, &TrackPoint::value).value);
  // The margins keep the line whole at none and at the most.
  const auto height = [&](int ready) { return 95 - (85.0 * ready / most); };
  const double left = percent(track.points.front().at);
  std::string steps = fmt::format("M{:.2f} {:.1f}", left, height(before));
  for (const auto& point : track.points)
    steps += fmt::format("H{:.2f}V{:.1f}", percent(point.at), height(point.value));
  const bool dipped = fewest < before;
  return row(
      track.name,
      fmt::format("<svg class='tall {0}' viewBox='0 0 100 100' preserveAspectRatio='none'>"
                  "<path class='area' d='{1}H100V100H{2:.2f}Z'/><path class='steps' d='{1}H100'/></svg>",
                  dipped ? "unready" : "serving", steps, left),
      fmt::format("<span class='{}'>{} of {}</span>", dipped ? "bad" : "", fewest, before));
}

std::string Charts::nodeLegend() {
  std::string keys;
  for (const Look& look : looks)
    keys += fmt::format("<span class='key {}'>{}</span>", look.style, look.label);
  return "<p class='faint'>" + keys + "</p>\n";
}

}  // namespace snp::cli
