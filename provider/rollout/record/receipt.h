#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.h"
#include "net/json_view.h"

namespace snp {

struct ServiceHarm {
  Duration withoutEndpoint = 0s;      // in the gaps that have ended
  std::optional<WallTime> downSince;  // the gap that has not
  int stoppedWhileListed = 0;         // pods
};

struct TimeSpan {
  WallTime from;
  WallTime to;
};

// What a change has cost over all its runs, as far as they have seen. It is bounded on any cluster.
struct Receipt {
  static constexpr size_t mostServices = 500;
  static constexpr size_t mostSpans = 20;

  WallTime from;
  WallTime until;          // when a run last counted
  WallTime observedUntil;  // and last saw the cluster
  int runs = 0;
  Table<ServiceHarm> services;  // those that were harmed, by key
  bool servicesLeftOut = false;
  Duration unobserved = 0s;
  std::vector<TimeSpan> unobservedSpans;  // the longest, in order
  int extraMachines = 0;                  // beyond the pool's size, now
  Duration extraMachineTime = 0s;

  static Receipt startingAt(WallTime now) { return {.from = now, .until = now, .observedUntil = now}; }
  // For a change that an earlier release began, of which nothing is known.
  void takeOver(WallTime decidedAt, int machines);

  // Null if there is no room.
  ServiceHarm* harmOf(const std::string& service);
  // Counts the machines' time. The cluster has not been seen since `observedUntil`.
  void countUntil(WallTime now);
  // The same, and the cluster is seen now.
  void observeAt(WallTime now);
  // With a gap that is still open.
  Duration withoutEndpoint(const ServiceHarm& harm) const;
  // With the time since the cluster was last seen.
  Receipt closedAt(WallTime now) const;

  // A few sentences on one line.
  std::string text() const;
  // For people's programs: `status --json` and notifications.
  Json summary() const;

  Json toJson() const;
  static Receipt of(JsonView json);
};

}  // namespace snp
