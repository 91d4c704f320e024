#pragma once

#include <string>

#include "base/background.h"
#include "base/context.h"
#include "rollout/record/record.h"
#include "rollout/record/service_watch.h"

namespace snp {

// `undone` is a rollback that leaves nothing for a person to look into.
enum class Ending { finished, rolledBack, undone, stopped, held };

// Keeps a lineage's record up to date through one run, which holds its Lease.
class Journal {
 public:
  Journal(Cluster& cluster, const Context& context) : cluster_(cluster), context_(context) {}

  // Stores Progressing=True, before the run's first change. `identity` has all that names the lineage.
  Result<> begin(const Record& identity, const std::string& purpose);
  // A record that cannot be written is no reason to stop between two steps, so this cannot fail.
  void phase(const std::string& name, bool beginsStep);
  // The status line, for those who watch from elsewhere. It is stored now and then, in the background.
  void activity(const std::string& line);
  // Looks at the Services for the receipt, and samples the snapshot for the timeline if that is due.
  void observe();
  // From now on the snapshot has the pods and the Services.
  void noteWholeCluster() { seesServices_ = true; }
  void progress(int podsMoved, int podsToMove, Progress details = {});
  void noteBootTime(Duration time) { record_.bootTime = time; }
  // Until when proxies may miss a withdrawal, after an outage that this run or the one before has seen.
  std::optional<Instant> proxiesLagUntil() const;
  // This run is no rollout, so the timeline of the last one stays.
  void keepTimeline() { keepsTimeline_ = true; }
  void applied(const PoolSpec& spec, const std::string& poolId);
  // Stores the marks of the pools that are in an unfinished change, if they differ from the stored ones.
  void notePools(Table<PoolMarks> pools);
  Result<> end(Ending outcome, const std::string& message);
  Result<> erase();

  WallTime startedAt() const { return record_.history.back().startedAt; }
  const Record& record() const { return record_; }

  // Makes this the run of a change towards the target: see changeTowards(). It obeys a waiting request first.
  void beginChange(const Target& target, Hold hold);
  // The change that this run advances. A run that has none gets one that is not stored.
  Change& change() { return hasChange() ? *record_.change : unstoredChange_; }
  bool hasChange() const { return record_.change && !record_.change->isOver(); }
  // The direction, also once the change has ended.
  bool isGoingBack() const;
  // It is stored with the next write. A change that is going back stays so.
  void noteState(ChangeState state);
  // These two store the record at once.
  void noteTakesRequests(bool takesRequests);
  Result<> storeChange() { return hasChange() ? store() : Result<>(); }
  // Whether this run has added to the receipt.
  bool hasReceipt() const { return hasReceipt_; }
  void noteExtraMachines(int count);
  // Asks the cluster for a request. One that cannot be read now waits for the next look.
  void lookForRequest();
  // The same in the background.
  void pollForRequest();
  // Each request is returned once, and leaves the ConfigMap at the next write.
  std::optional<Request> takeRequest();
  RolloutLog& log() { return record_.log; }

 private:
  void set(const char* type, bool holds, std::string reason, std::string message);
  void sample();
  void storeInBackground();
  void endChange(Ending outcome);
  void noteStored(const std::optional<Document>& stored);
  // Takes in the result of the call in the background, if there is one.
  void collect(const std::optional<Result<std::optional<Document>>>& call);
  const Document& encoded();
  Result<> store();

  Cluster& cluster_;
  Context context_;
  Document document_;
  Record record_;
  Instant storedAt_;
  Instant begunAt_;
  std::optional<Instant> earlierProxyLag_;  // its end, as the run before has stored it
  TimelineRecorder recorder_;
  ServiceWatch services_;
  Change unstoredChange_;
  bool seesServices_ = false;
  bool hasReceipt_ = false;
  bool hasNews_ = false;  // of a gap, which a kill should not lose
  bool keepsTimeline_ = false;
  std::string waitingRequest_;  // as stored
  std::string takenRequest_;
  Background<std::optional<Document>> call_;  // it returns the ConfigMap as it is stored
};

}  // namespace snp
