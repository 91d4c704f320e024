#pragma once

#include <deque>
#include <string>
#include <vector>

#include "plan/overrides.h"
#include "plan/preflight/preflight.h"

// What the preflight's checks share.
namespace snp::preflight {

// A pod on a leaving node.
struct PlannedMove {
  const Pod* pod;
  const Method* method;
  Move move;  // the method's, or `evict` where a surge turns out not to fit

  // It stops before its replacement is ready, and by our doing.
  bool stopsFirst() const { return move == Move::forceDelete || (needsEviction() && move != Move::surge); }
  bool needsEviction() const {
    return move == Move::surge || move == Move::evict || (move == Move::wait && method->evictAfter);
  }
};

struct MovingWorkload {
  const Workload* workload;
  std::vector<PlannedMove> moves;  // never empty
  int serving = 0;                 // its ready pods, on any node
  int attached = 0;                // its pods that are neither detached nor terminating
};

class Analysis {
 public:
  Analysis(const Snapshot& snapshot, const RolloutSettings& settings, const PreflightInput& input);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  // Keeps one finding for each workload and code: the gravest, and of those the first.
  void report(const Workload& workload, Finding finding);
  void report(const Workload& workload, Severity severity, const char* code, std::string cause,
              std::string wayOn, std::string inputName = "");

  const Snapshot& snapshot;
  const RolloutSettings& settings;
  const PreflightInput& input;
  const Table<Workload> workloads;
  const MethodChooser chooser;
  std::vector<MovingWorkload> moving;
  Findings findings;

 private:
  std::deque<Method> methods_;
  std::map<std::pair<const Workload*, std::string>, size_t> reported_;
};

// Must come first: it turns the surges that cannot happen into evictions.
void checkRoom(Analysis& analysis);
void checkBudgets(Analysis& analysis);
void checkWorkloads(Analysis& analysis);
void checkTraffic(Analysis& analysis);
void checkRequests(Analysis& analysis);
void checkData(Analysis& analysis);

}  // namespace snp::preflight
