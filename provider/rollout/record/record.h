#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kube/cluster.h"
#include "model/pool.h"
#include "model/secret_inputs.h"
#include "plan/progress.h"
#include "rollout/record/request.h"
#include "rollout/record/rollout_log.h"
#include "rollout/record/timeline.h"

namespace snp {

struct Condition {
  bool holds = false;
  std::string reason;
  std::string message;
  WallTime since;
};

struct PhaseStart {
  std::string name;
  WallTime at;
  bool beginsStep = false;  // of `rollout.steps`
};

// One call that changed something.
struct RunEntry {
  std::string purpose;
  WallTime startedAt;
  std::optional<WallTime> endedAt;  // none while it runs, or if it died
  std::string outcome;
  std::string message;
  std::vector<PhaseStart> phases;  // of a long run, the first and the latest
  bool marksRemovals = false;      // on nodes, which release 0.1 did not
  bool takesRequests = false;
  std::optional<Duration>
      timelineFrom;  // where it starts in the timeline, which lays a change's runs end to end
};

// What the cluster holds about one lineage, in a ConfigMap. It informs people and gates, and keeps the change
// that is under way.
struct Record {
  std::string lineage;
  std::string name;
  std::string owner;
  std::string backend;  // empty for nodes that no back end of ours manages
  Labels location;
  std::string poolId;                // of the last finished run,
  std::optional<PoolSpec> applied;   // and its spec
  Table<Condition> conditions;       // Available, Progressing, Degraded
  std::vector<RunEntry> history;     // oldest first
  int podsMoved = 0;                 // in the present run's latest drain,
  int podsToMove = 0;                // out of this many
  Progress progress;                 // of that drain
  std::optional<Timeline> timeline;  // of the last change that replaced or emptied nodes
  Table<PoolMarks> pools;            // by id, until the run that finishes their change
  std::optional<Duration> bootTime;  // from asking for machines until they were fit for pods, the last time
  std::optional<WallTime> proxiesLagUntil;  // after an outage of the API server that a run has seen
  std::string settings;                     // the last that the stack had: see settingsText()
  std::string account;                      // in the cloud, as Cloud::account() names it
  std::string stack;
  std::optional<Change> change;  // the last that was steered
  RolloutLog log;
  std::optional<Request> request;  // that no run has taken yet; it is not encoded with the rest
  SecretInputs secrets;            // nor are these, which say what to mask

  // The change, once the waiting request has been obeyed.
  std::optional<Change> changeAsAsked() const;
};

// Secret inputs are masked by their field, and in sentences by their text.
Labels encodeRecord(const Record& record);
// Fails on the format of a later release.
Result<Record> decodeRecord(const Document& document);

// None if there is none, or if it is damaged: the next run writes it anew.
Result<std::optional<Record>> readRecord(Cluster& cluster, const std::string& lineage);
// Also empty if it may not be read. A preview needs no such permission, and an apply's preflight names it.
Result<Record> recordOrEmpty(Cluster& cluster, const std::string& lineage);
bool lastRunFinished(const Record& record);
bool isHeld(const Record& record);
// Whether its last run died, stopped or was held, or is still going.
bool isUnfinished(const Record& record);
// Whether some process holds the lineage's Lease, as far as its times tell.
bool isRunning(const Record& record, const Snapshot& snapshot, WallTime now);

}  // namespace snp
