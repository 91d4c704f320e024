#pragma once

#include <memory>
#include <optional>
#include <string>

#include "rollout/record/journal.h"
#include "rollout/steering/check_watch.h"

namespace snp {

// A change that goes forward, and so can be steered.
struct SteeredChange {
  Target target;
  bool movesPods = false;  // if it only adds machines, nothing holds it up
  bool resumes = false;    // an earlier run has changed something
  bool notifies = true;
  // What the run itself stands for: a person who types a move again promotes it.
  std::optional<Request> implies;
  Names poolsGoing;  // as the nodes' marks tell, after the record was lost
};

// The one place that says whether people and their checks let a run go on. Until begin() and after end(),
// it holds nothing up.
class Steering {
 public:
  Steering(const Context& context, Cluster& cluster, const RolloutSettings& settings, Journal& journal)
      : context_(context), cluster_(cluster), settings_(settings), journal_(journal) {}

  // Fails if the change needs a promotion to start again.
  Result<> begin(const SteeredChange& change);
  // The first change comes next.
  void noteStart();
  void notePodsMove();
  // While only the removal is left, `rollout.runFor` lets the run finish it.
  void noteSoaked(bool isSoaked) { isSoaked_ = isSoaked; }
  void end();
  // Ends it, and no hook runs from here on.
  void turnBack();

  // Takes in requests and readings. Fails, and ends, on an abort or a check's verdict.
  Result<> poll(bool afresh = false);
  // Whether no new pool may be made, and no pod may start to move.
  bool stopsMoves() const;
  // The same, as something to wait for. With no move in flight, it may fail as `held`.
  Result<std::optional<Wait>> obstacle(bool atRest);
  // Nothing may be removed on a reading that is older than the soak's end.
  std::optional<Wait> awaitReadingsSince(Instant since);
  // Fails as `held` if `rollout.hold` ends the run at this point.
  Result<> reach(Hold point);

  // Sends `rollout.notify` the event for the way that the record has ended.
  void notifyOfEnd(const std::string& message);

 private:
  Result<> obey(Request request);
  // What is to end the run as held, once it is at rest.
  HeldBy dueHold() const;
  tl::unexpected<Error> holdFor(HeldBy cause);
  void notify(const char* event, const std::string& message);

  const Context& context_;
  Cluster& cluster_;
  const RolloutSettings& settings_;
  Journal& journal_;
  std::optional<SteeredChange> steered_;
  std::unique_ptr<CheckWatch> checks_;
  bool on_ = false;

  bool hasChangedAnything_ = false;
  bool isSoaked_ = false;
  Instant begunAt_;
  Instant polledAt_;
  std::optional<Instant> pausedAtRestSince_;
};

}  // namespace snp
