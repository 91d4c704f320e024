#include "rollout/record/timeline.h"

#include <algorithm>

#include "base/secret.h"
#include "base/text.h"
#include "model/keys.h"
#include "plan/node_marks.h"
#include "plan/workload.h"

namespace snp {
namespace {

constexpr int64_t latestPoint = Duration(24h * 365).count();
constexpr int64_t highestValue = 1'000'000;

// A long run needs fewer samples, and a large cluster's cost more.
Duration intervalAt(Duration elapsed, const Snapshot& snapshot) {
  const Duration forLength = std::min<Duration>(elapsed / 100, 10s);
  const Duration forSize = std::min<Duration>(1ms * std::ssize(snapshot.pods), 1min);
  return std::max<Duration>({1s, forLength, forSize});
}

bool isLeaving(const Node& node, const std::string& lineage) {
  return valueOf(node.labels, keys::leaving) == lineage;
}

NodeState stateOf(const Node* node, const std::string& lineage, const Names& busy) {
  if (node == nullptr) return NodeState::gone;
  if (!node->unschedulable) return node->ready ? NodeState::serving : NodeState::notReady;
  if (!isLeaving(*node, lineage)) return NodeState::closed;
  return busy.contains(node->name) ? NodeState::emptying : NodeState::empty;
}

// Masked before it is cut, since half a secret would not be recognised.
Track trackNamed(const std::string& name) {
  return {redact(name).substr(0, TimelineRecorder::longestName)};
}

// Merges the two closest inner points into the lower, so that no dip is lost.
void thin(std::vector<TrackPoint>& points) {
  const auto span = [&](size_t index) { return points[index + 2].at - points[index].at; };
  size_t closest = 1;
  for (size_t index = 2; index + 2 < points.size(); ++index) {
    if (span(index) < span(closest)) closest = index;
  }
  points[closest].value = std::min(points[closest].value, points[closest + 1].value);
  points.erase(points.begin() + static_cast<std::ptrdiff_t>(closest) + 1);
}

}  // namespace

std::string textOf(const std::vector<TrackPoint>& points) {
  std::string text;
  for (const auto& point : points) {
    if (!text.empty()) text += ' ';
    text += std::to_string(point.at.count()) + ':' + std::to_string(point.value);
  }
  return text;
}

std::vector<TrackPoint> pointsIn(std::string_view text) {
  std::vector<TrackPoint> points;
  for (const auto& word : split(text, ' ')) {
    const auto parts = split(word, ':');
    if (parts.size() != 2) continue;
    const int64_t at = parseInteger(parts[0]).value_or(-1);
    const int64_t value = parseInteger(parts[1]).value_or(-1);
    const int64_t earliest = points.empty() ? 0 : points.back().at.count();
    if (at >= earliest && at <= latestPoint && value >= 0 && value <= highestValue)
      points.push_back({Duration(at), static_cast<int>(value)});
  }
  return points;
}

void TimelineRecorder::resume(Timeline earlier) {
  timeline_ = std::move(earlier);
  offset_ = timeline_.length;
  sawRollout_ = true;
  for (size_t index = 0; index < timeline_.nodes.size(); ++index) {
    const Track& track = timeline_.nodes[index];
    nodes_[track.name] = {index};
    ++(!track.points.empty() && track.points.front().at > 0s ? newNodes_ : oldNodes_);
  }
  for (size_t index = 0; index < timeline_.workloads.size(); ++index)
    earlierWorkloads_[timeline_.workloads[index].name] = index;
}

void TimelineRecorder::sample(const Snapshot& snapshot, const std::string& lineage, WallTime startedAt,
                              Duration elapsed) {
  dueAt_ = elapsed + intervalAt(elapsed, snapshot);
  if (timeline_.startedAt == WallTime()) timeline_.startedAt = startedAt;
  elapsed += offset_;
  followNodes(snapshot, lineage);
  const Names busy = sawRollout() ? sampleWorkloads(snapshot, lineage, elapsed) : Names{};
  for (auto& [name, followed] : nodes_) {
    const Node* node = lookUp(snapshot.nodes, name);
    const NodeState state = stateOf(node, lineage, busy);
    Track& track = timeline_.nodes[followed.index];
    // We notice a node only once we have marked it.
    if (track.points.empty() && node != nullptr) {
      const bool isNew = node->createdAt > startedAt;
      const Duration since = offset_ + (isNew ? node->createdAt - startedAt : 0s);
      if (since < elapsed)
        track.points.push_back(
            {since, static_cast<int>(isNew || !node->ready ? NodeState::notReady : NodeState::serving)});
    }
    note(track, followed, {elapsed, static_cast<int>(state)}, state == NodeState::emptying);
  }
  timeline_.length = elapsed;
  timeline_.nodesLeftOut = std::max(timeline_.nodesLeftOut, static_cast<int>(nodesLeftOut_.size()));
  timeline_.workloadsLeftOut =
      std::max(timeline_.workloadsLeftOut, static_cast<int>(workloadsLeftOut_.size()));
}

void TimelineRecorder::followNodes(const Snapshot& snapshot, const std::string& lineage) {
  for (const auto& [name, node] : snapshot.nodes) {
    if (markedBy(node) != lineage) continue;
    sawRollout_ |= isLeaving(node, lineage);
    if (nodes_.contains(name)) continue;
    size_t& count = node.createdAt > timeline_.startedAt ? newNodes_ : oldNodes_;
    if (count == mostNodes) {
      nodesLeftOut_.insert(name);
      continue;
    }
    ++count;
    nodes_[name] = {timeline_.nodes.size()};
    timeline_.nodes.push_back(trackNamed(name));
  }
}

Names TimelineRecorder::sampleWorkloads(const Snapshot& snapshot, const std::string& lineage,
                                        Duration elapsed) {
  Names busy;
  const auto workloads = groupWorkloads(snapshot);
  for (const auto& [uid, workload] : workloads) {
    if (workload.staysOnNode) continue;
    int ready = 0;
    bool affected = false;
    bool moving = false;
    for (const Pod* pod : workload.pods) {
      ready += pod->serving() ? 1 : 0;
      const Node* node = lookUp(snapshot.nodes, pod->node);
      if (node == nullptr || !isLeaving(*node, lineage)) continue;
      busy.insert(node->name);
      affected = true;
      moving |= node->unschedulable;
    }
    if (!earlierWorkloads_.empty()) {
      if (const auto earlier = earlierWorkloads_.extract(workload.key()))
        workloads_[uid] = {earlier.mapped()};
    }
    if (affected && !workloads_.contains(uid)) {
      if (timeline_.workloads.size() < mostWorkloads) {
        workloads_[uid] = {timeline_.workloads.size()};
        timeline_.workloads.push_back(trackNamed(workload.key()));
      } else {
        workloadsLeftOut_.insert(uid);
      }
    }
    if (const auto found = workloads_.find(uid); found != workloads_.end())
      note(timeline_.workloads[found->second.index], found->second, {elapsed, ready}, moving);
  }
  for (auto& [uid, followed] : workloads_) {
    if (!workloads.contains(uid)) note(timeline_.workloads[followed.index], followed, {elapsed, 0}, false);
  }
  return busy;
}

void TimelineRecorder::note(Track& track, Followed& followed, TrackPoint point, bool moving) {
  if (followed.moving) track.moving += point.at - timeline_.length;
  followed.moving = moving;
  if (!track.points.empty() && track.points.back().value == point.value) return;
  track.points.push_back(point);
  if (track.points.size() <= mostPoints) return;
  thin(track.points);
  timeline_.thinned = true;
}

}  // namespace snp
