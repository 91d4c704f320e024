#pragma once

#include <optional>
#include <string>

#include "model/settings.h"
#include "net/json_view.h"

// One rollout, from its first run to its last. It is decided once and stored, and runs only advance it.
namespace snp {

enum class ChangeState { planned, moving, soaking, held, removing, done, goingBack, undone };
enum class HeldBy { nothing, setting, pause, window, runFor };
// What a person asks of a rollout.
enum class Request { pause, promote, abort };

// These names are stored.
const char* nameOf(ChangeState state);
const char* nameOf(HeldBy cause);
const char* nameOf(Request request);

// What a change leads to. Hashes stand for the spec, which may hold secrets.
struct Target {
  std::string spec;      // empty in a change that release 0.1 began
  std::string machines;  // the part of it that machines are made from; empty if unknown

  bool operator==(const Target&) const = default;
};

// How far the drain of one set of nodes has come, for a run that `rollout.runFor` has cut short.
struct DrainProgress {
  std::string nodes;  // a hash of their names
  WallTime beganAt;
  Duration soaked = 0s;
  WallTime soakedUntil;

  bool operator==(const DrainProgress&) const = default;
};

// A run was about to ask the cloud to remove machines of this pool, and nothing is known to have come of
// that.
struct OpenDeletion {
  std::string poolId;
  WallTime since;

  bool operator==(const OpenDeletion&) const = default;
};

struct Change {
  Target target;
  WallTime decidedAt;  // no node expires after this, however long the change takes
  ChangeState state = ChangeState::planned;
  HeldBy heldBy = HeldBy::nothing;
  bool announced = false;  // the notification `start` has been sent

  // What people have said, and what they must answer.
  bool paused = false;
  bool aborted = false;
  int rollbacks = 0;        // after a failure
  Hold hold = Hold::never;  // the setting, as its last run had it
  bool promoted = false;    // past that hold

  std::string newPoolId;  // the pool that is being tested
  Names poolsGoing;       // whose deletion was asked for, with no clear answer
  OpenDeletion openDeletion;
  // Old nodes that were empty before the new pool was made, and so prove nothing of it.
  int emptiedBefore = 0;
  int soakedNodes = 0;  // old nodes whose steps have soaked
  DrainProgress drain;

  bool isOver() const { return state == ChangeState::done || state == ChangeState::undone; }
  bool needsPromotionToStart() const;
  // A promotion lifts one thing: the bar on starting again, or else a pause, or else the hold.
  void obey(Request request);
  // What was promoted or soaked holds only for the pool that was tested.
  void test(const std::string& poolId);

  Json toJson() const;
  static Change of(JsonView json);
  bool operator==(const Change&) const = default;
};

// The change that a run towards this target advances: the stored one, or one that takes its place.
Change changeTowards(const std::optional<Change>& stored, const Target& target, Hold hold, WallTime now);

}  // namespace snp
