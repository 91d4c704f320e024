#include "rollout/change/change.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace snp {
namespace {

constexpr int mostRollbacks = 2;

// In the order of the enums.
constexpr std::array stateNames{"planned",  "moving", "soaking",   "held",
                                "removing", "done",   "goingBack", "undone"};
constexpr std::array causeNames{"", "hold", "pause", "window", "runFor"};
constexpr std::array requestNames{"pause", "promote", "abort"};

template <class Enum, size_t Count>
Enum valueNamed(const std::array<const char*, Count>& names, const std::string& name, Enum fallback) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? fallback : static_cast<Enum>(found - names.begin());
}

WallTime timeOf(JsonView json) {
  return json.time().value_or(WallTime());
}

}  // namespace

const char* nameOf(ChangeState state) {
  return stateNames.at(static_cast<size_t>(state));
}

const char* nameOf(HeldBy cause) {
  return causeNames.at(static_cast<size_t>(cause));
}

const char* nameOf(Request request) {
  return requestNames.at(static_cast<size_t>(request));
}

bool Change::needsPromotionToStart() const {
  return aborted || rollbacks >= mostRollbacks;
}

void Change::obey(Request request) {
  if (request == Request::pause) {
    paused = true;
  } else if (request == Request::abort) {
    aborted = true;
  } else if (needsPromotionToStart() || paused) {
    aborted = paused = false;
    rollbacks = 0;
  } else if (heldBy != HeldBy::window) {
    promoted = true;
  }
}

void Change::test(const std::string& poolId) {
  if (poolId == newPoolId) return;
  // A promotion that came before any pool was made is meant for the first.
  if (!newPoolId.empty()) promoted = false;
  newPoolId = poolId;

  soakedNodes = 0;
  drain = {};
}

Json Change::toJson() const {
  Json json{{"spec", target.spec},
            {"machines", target.machines},
            {"decidedAt", formatMicroTime(decidedAt)},
            {"state", nameOf(state)},
            {"heldBy", nameOf(heldBy)},
            {"announced", announced},
            {"paused", paused},
            {"aborted", aborted},
            {"rollbacks", rollbacks},
            {"holdSetting", nameOf(hold)},
            {"promoted", promoted},
            {"newPoolId", newPoolId},
            {"poolsGoing", poolsGoing},
            {"emptiedBefore", emptiedBefore},
            {"soakedNodes", soakedNodes}};
  if (!openDeletion.poolId.empty())
    json["openDeletion"] = {{"poolId", openDeletion.poolId}, {"since", formatMicroTime(openDeletion.since)}};
  if (!drain.nodes.empty()) {
    json["drain"] = {{"nodes", drain.nodes},
                     {"beganAt", formatMicroTime(drain.beganAt)},
                     {"soakedMs", drain.soaked.count()},
                     {"soakedUntil", formatMicroTime(drain.soakedUntil)}};
  }
  return json;
}

Change Change::of(JsonView json) {
  const std::vector<std::string> going = json["poolsGoing"].texts();
  const JsonView drain = json["drain"];
  return {.target = {json["spec"].text(), json["machines"].text()},
          .decidedAt = timeOf(json["decidedAt"]),
          .state = valueNamed(stateNames, json["state"].text(), ChangeState::moving),
          .heldBy = valueNamed(causeNames, json["heldBy"].text(), HeldBy::pause),
          .announced = json["announced"].flag(),
          .paused = json["paused"].flag(),
          .aborted = json["aborted"].flag(),
          .rollbacks = json["rollbacks"].count(),
          .hold = parseHold(json["holdSetting"].text()).value_or(Hold::never),
          .promoted = json["promoted"].flag(),
          .newPoolId = json["newPoolId"].text(),
          .poolsGoing = {going.begin(), going.end()},
          .openDeletion = {json["openDeletion"]["poolId"].text(), timeOf(json["openDeletion"]["since"])},
          .emptiedBefore = json["emptiedBefore"].count(),
          .soakedNodes = json["soakedNodes"].count(),
          .drain = {drain["nodes"].text(), timeOf(drain["beganAt"]), Duration(drain["soakedMs"].integer()),
                    timeOf(drain["soakedUntil"])}};
}

Change changeTowards(const std::optional<Change>& stored, const Target& target, Hold hold, WallTime now) {
  Change change{.target = target, .decidedAt = now, .hold = hold};
  if (!stored || stored->state == ChangeState::done) return change;
  const bool isSame = stored->target.spec == target.spec;
  if (stored->state == ChangeState::undone) {
    change.aborted = isSame && stored->aborted;
    change.rollbacks = isSame ? stored->rollbacks : 0;
  } else if (isSame) {
    change = *stored;
    change.target = target;
    change.promoted &= std::exchange(change.hold, hold) == hold;
    change.heldBy = HeldBy::nothing;
  } else {
    // A promotion was for the change that was tested, but a pause is for whatever comes.
    change.paused = stored->paused;
    change.announced = stored->announced;
    change.poolsGoing = stored->poolsGoing;
    change.openDeletion = stored->openDeletion;
  }
  return change;
}

}  // namespace snp
