#pragma once

#include <optional>
#include <string>

#include "model/changes.h"
#include "plan/hash_table.h"

namespace snp {

// What one run has seen of a pod over time, by its own clock.
struct PodPast {
  bool appearedDuringRun = false;
  Instant firstSeenAt;
  std::optional<Instant> firstReadyAt;
  // With no break, and not before its Services have listed it. A withdrawal is no break, since the pod
  // answers.
  std::optional<Instant> readySince;
  std::optional<Instant> unreadySince;  // while it is unready in the phase Running, and not by our withdrawal
  // Of its last withdrawal: when no Service listed it any more. None if that has not been seen.
  std::optional<Instant> unlistedAt;
  // Whether the EndpointSlices show it as it is now, ready or withdrawn. None until they are looked at.
  std::optional<bool> slicesAgree;
  bool wasListed = false;  // since it turned ready
  bool withdrawn = false;
  int restarts = 0;

  void noteSlices(bool agree, Instant now);
};

class PodHistory {
 public:
  // Must hear of every change.
  void observe(const Snapshot& snapshot, const Changes& changes, Instant now, WallTime wallNow);
  const PodPast& of(const Pod& pod) const { return pods_.at(pod.uid); }
  PodPast& of(const Pod& pod) { return pods_.at(pod.uid); }

 private:
  void observe(const Pod& pod, Instant now, WallTime wallNow);

  HashTable<PodPast> pods_;  // by uid
  bool isFirstLook_ = true;
};

}  // namespace snp
