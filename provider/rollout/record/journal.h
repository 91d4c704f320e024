#pragma once

#include <string>

#include "base/context.h"
#include "rollout/record/record.h"

namespace snp {

enum class Ending { finished, rolledBack, stopped };

// Keeps a lineage's record up to date through one run, which holds its Lease.
class Journal {
 public:
  Journal(Cluster& cluster, const Context& context) : cluster_(cluster), context_(context) {}

  // Stores Progressing=True, before the run's first change. `identity` has all that names the lineage.
  Result<> begin(const Record& identity, const std::string& purpose);
  // A record that cannot be written is no reason to stop between two steps, so this cannot fail.
  void phase(const std::string& name);
  // The status line, for those who watch from elsewhere. It is stored only now and then.
  void activity(const std::string& line);
  // Samples the snapshot for the timeline, if that is due. It writes nothing.
  void observe();
  void progress(int podsMoved, int podsToMove);
  void noteBootTime(Duration time) { record_.bootTime = time; }
  // This run is no rollout, so the timeline of the last one stays.
  void keepTimeline() { keepsTimeline_ = true; }
  void applied(const PoolSpec& spec, const std::string& poolId);
  // Stores the marks of the pools that are in an unfinished change, if they differ from the stored ones.
  void notePools(Table<PoolMarks> pools);
  Result<> end(Ending outcome, const std::string& message);
  Result<> erase();

  WallTime startedAt() const { return record_.history.back().startedAt; }

 private:
  void set(const char* type, bool holds, std::string reason, std::string message);
  void sample();
  Result<> store();

  Cluster& cluster_;
  Context context_;
  Document document_;
  Record record_;
  Instant storedAt_;
  Instant begunAt_;
  TimelineRecorder recorder_;
  bool keepsTimeline_ = false;
};

}  // namespace snp
