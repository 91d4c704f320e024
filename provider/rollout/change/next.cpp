#include "rollout/change/next.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "plan/node_marks.h"
#include "plan/pools/pool_diff.h"

namespace snp {
namespace {

std::string textOf(const NodeExpiry& expiry) {
  return fmt::format("{} {}", expiry.maxAge.value_or(0s).count(),
                     join({expiry.names.begin(), expiry.names.end()}, ","));
}

bool isLive(const PoolWithMachines* own) {
  return own != nullptr && own->canStay();
}

// Whether the program asks for what was applied before the change, and the old pool is still there.
bool isReturn(const Change& change, const PoolRequest& request, const Inventory& inventory) {
  if (!request.previous || change.target.spec.empty()) return false;
  if (!inventory.unfinished() || !isLive(inventory.find(request.poolId))) return false;
  const Target asked = targetOf(request.spec);
  const Target former = targetOf(*request.previous);
  const bool changedMachines = !change.target.machines.empty() && change.target.machines != former.machines;
  return asked.spec == former.spec || (changedMachines && asked.machines == former.machines);
}

HeldBy whatStillHolds(const Change& change, const RolloutSettings& settings, WallTime now) {
  if (change.paused) return HeldBy::pause;
  if (change.heldBy == HeldBy::setting && !change.promoted && change.hold == settings.hold)
    return HeldBy::setting;
  return settings.windowIsClosed(now) ? HeldBy::window : HeldBy::nothing;
}

}  // namespace

Target targetOf(const PoolSpec& spec) {
  const std::string machines = fmt::format("{} {}", originOf(spec), spec.version ? spec.version->text() : "");
  return {shortHash(fmt::format("{} {} {} {} {}", machines, spec.size, spec.maxSize.value_or(-1), spec.name,
                                textOf(spec.expiry))),
          shortHash(machines)};
}

Next nextOf(const Record& record, const PoolRequest& request, const Inventory& inventory, WallTime now) {
  const std::optional<Change> change = record.changeAsAsked();
  if (!change || change->state == ChangeState::done) return Next::begin;
  if (change->target.spec != targetOf(request.spec).spec) {
    if (change->isOver()) return Next::begin;
    return isReturn(*change, request, inventory) ? Next::goBack : Next::supersede;
  }
  if (change->needsPromotionToStart()) return Next::refuse;
  if (change->isOver()) return Next::begin;
  // After any other ending, or a loss, there is something to put in order before it can be held again.
  const bool isAtRest = isHeld(record) && !newPoolIsGone(record, inventory);
  return isAtRest && whatStillHolds(*change, request.settings, now) != HeldBy::nothing ? Next::stayHeld
                                                                                       : Next::goOn;
}

PoolRequest asDecided(PoolRequest request, Next next, const Record& record) {
  if (next == Next::goBack) request.spec.expiry.asOf = WallTime();
  // One that has waited for its window has changed nothing yet, and may as well take the nodes that aged.
  if (next == Next::goOn && record.change && record.change->announced)
    request.spec.expiry.asOf = std::min(request.spec.expiry.asOf, record.change->decidedAt);
  return request;
}

bool newPoolIsGone(const Record& record, const Inventory& inventory) {
  if (!record.change || record.change->isOver() || record.change->state == ChangeState::goingBack)
    return false;
  const auto isNew = [](const auto& entry) { return entry.second.stage == Stage::incoming; };
  const auto isLeft = [&](const auto& entry) { return isNew(entry) && isLive(inventory.find(entry.first)); };
  return std::ranges::any_of(record.pools, isNew) && std::ranges::none_of(record.pools, isLeft);
}

void notePoolsGoing(Inventory& inventory, const Record& record, const Snapshot& snapshot) {
  const auto isMarked = [&](const std::string& name) {
    return NodeMarks::of(snapshot.nodes.at(name)).removing;
  };
  for (PoolWithMachines& own : inventory.ownPools) {
    // A lineage's last pool has no other to make way for.
    if (std::ranges::count_if(inventory.ownPools, &PoolWithMachines::canStay) <= 1) return;
    if (record.change && !record.change->isOver()) {
      own.mayBeGoing = record.change->poolsGoing.contains(own.pool.id);
    } else {
      const Names nodes = own.nodes(snapshot);
      own.mayBeGoing = !nodes.empty() && std::ranges::all_of(nodes, isMarked);
    }
  }
}

std::string whyStillHeld(const Record& record, const PoolRequest& request, WallTime now) {
  const HeldBy cause = whatStillHolds(record.changeAsAsked().value_or(Change{}), request.settings, now);
  std::string why = cause == HeldBy::pause ? " by `safenodepool pause`" : " by rollout.hold";
  if (const auto& window = request.settings.window; window && cause == HeldBy::window)
    why = ", since rollout.window is closed until " + window->nextOpening(now);
  return fmt::format(R"(The rollout of pool "{}" is held{}. {})", request.spec.name, why,
                     waysOutOfHold(cause));
}

std::string waysOutOfHold(HeldBy cause) {
  const char* wayOn = cause == HeldBy::window   ? "apply again while the window is open"
                      : cause == HeldBy::runFor ? "apply again"
                                                : "run `safenodepool promote` and apply again";
  return fmt::format("To go on, {}. To go back, run `safenodepool abort`, or put the old config back.",
                     wayOn);
}

Finding needsPromotion(const Change& change, const std::string& name) {
  return {codes::needsPromotion, fmt::format(R"(the change of "{}")", name),
          change.aborted ? "someone ran `safenodepool abort` on it"
                         : fmt::format("it has rolled back {}", counted(change.rollbacks, "time")),
          "To try it again, run `safenodepool promote` and apply. To give it up, put the old config back."};
}

}  // namespace snp
