#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/snapshot.h"

namespace snp {

// The numbers are stored.
enum class NodeState { notReady = 0, serving = 1, emptying = 2, empty = 3, gone = 4, closed = 5 };

// A value that holds from this far into the timeline until the next point.
struct TrackPoint {
  Duration at;
  int value = 0;

  bool operator==(const TrackPoint&) const = default;
};

// A node's states, or a workload's ready pods.
struct Track {
  std::string name;
  std::vector<TrackPoint> points;
  Duration moving = 0s;  // how long pods were waited for to leave it, or to leave their nodes
};

// What a change's runs saw of the nodes and workloads that they touched. The time between runs is left out.
struct Timeline {
  WallTime startedAt;  // names its first run in the history
  Duration length = 0s;
  std::vector<Track> nodes;
  std::vector<Track> workloads;
  int nodesLeftOut = 0;
  int workloadsLeftOut = 0;
  bool thinned = false;  // some track changed too often to keep every point
};

// "<milliseconds>:<value>", joined by spaces. Reading skips what is malformed or out of order.
std::string textOf(const std::vector<TrackPoint>& points);
std::vector<TrackPoint> pointsIn(std::string_view text);

// Samples a snapshot now and then. What it keeps is bounded on any cluster.
class TimelineRecorder {
 public:
  static constexpr size_t mostNodes = 60;  // old ones, and as many new ones
  static constexpr size_t mostWorkloads = 60;
  static constexpr size_t mostPoints = 40;
  static constexpr size_t longestName = 150;

  // Goes on where the change's last run left off.
  void resume(Timeline earlier);
  // Where this run starts in the timeline.
  Duration offset() const { return offset_; }
  // `startedAt` and `elapsed` are this run's.
  bool isDue(Duration elapsed) const { return elapsed >= dueAt_; }
  void sample(const Snapshot& snapshot, const std::string& lineage, WallTime startedAt, Duration elapsed);

  // Whether any node was to leave.
  bool sawRollout() const { return sawRollout_; }
  const Timeline& timeline() const { return timeline_; }

 private:
  struct Followed {
    size_t index = 0;
    bool moving = false;
  };

  void followNodes(const Snapshot& snapshot, const std::string& lineage);
  // Returns the leaving nodes that still have pods to move.
  Names sampleWorkloads(const Snapshot& snapshot, const std::string& lineage, Duration elapsed);
  void note(Track& track, Followed& followed, TrackPoint point, bool moving);

  Timeline timeline_;
  Table<Followed> nodes_;           // by name
  Table<Followed> workloads_;       // by uid
  Table<size_t> earlierWorkloads_;  // the index of each by its name, until it is seen again
  Names nodesLeftOut_;
  Names workloadsLeftOut_;
  size_t oldNodes_ = 0;
  size_t newNodes_ = 0;
  bool sawRollout_ = false;
  Duration dueAt_ = 0s;
  Duration offset_ = 0s;
};

}  // namespace snp
