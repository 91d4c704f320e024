#pragma once

#include <memory>
#include <optional>
#include <string>

#include "rollout/record/journal.h"
#include "rollout/steering/check_watch.h"

namespace snp {

// A change that goes forward, and so can be steered.
struct SteeredChange {
  std::string id;          // the same in each run of one rollout
  bool movesPods = false;  // the checks run only then
  bool resumes = false;    // an earlier run has changed something
};

// The one place that says whether people and their checks let a run go on. Until begin() and after end(),
// it holds nothing up.
class Steering {
 public:
  Steering(const Context& context, Cluster& cluster, const RolloutSettings& settings, Journal& journal)
      : context_(context), cluster_(cluster), settings_(settings), journal_(journal) {}

  void begin(const SteeredChange& change);
  // The first change comes next.
  void noteStart();
  void notePodsMove();
  void end();
  // Ends it, and no hook runs from here on.
  void turnBack();
  bool isTurningBack() const { return turningBack_; }

  // Takes in requests and readings. Fails, and ends, on an abort or a check's verdict.
  Result<> poll(bool afresh = false);
  // Whether no machine may be added, and no pod may start to move.
  bool stopsMoves() const;
  // The same, as something to wait for. With no move in flight, it may fail as `held`.
  Result<std::optional<Wait>> obstacle(bool atRest);
  // Nothing may be removed on a reading that is older than the soak's end.
  std::optional<Wait> awaitReadingsSince(Instant since);
  // Fails as `held` if `rollout.hold` ends the run at this point.
  Result<> reach(Hold point);

  // After a failure as `held`: ends the record, and returns the sentences that say how to go on.
  Result<std::string> hold(const Error& cause, int extraMachines);
  // Sends `rollout.notify` the event for the way that the record has ended.
  void notifyOfEnd(const std::string& message);

 private:
  Result<> obey(Request request);
  tl::unexpected<Error> holdFor(const char* reason, std::string cause);
  void notify(const char* event, const std::string& message);
  void store() { journal_.noteSteering(notes_, on_, paused_); }

  const Context& context_;
  Cluster& cluster_;
  const RolloutSettings& settings_;
  Journal& journal_;
  SteeringNotes notes_;
  std::unique_ptr<CheckWatch> checks_;
  bool on_ = false;
  bool paused_ = false;
  bool turningBack_ = false;
  bool hasChangedAnything_ = false;
  Instant polledAt_;
  std::optional<Instant> pausedAtRestSince_;
};

// What makes a held rollout go on, and what takes it back.
std::string waysOutOfHold(const std::string& heldBy);

}  // namespace snp
