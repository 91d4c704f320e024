#include "rollout/steering/held.h"

#include "base/crypto.h"
#include "base/text.h"
#include "plan/pools/pool_diff.h"
#include "rollout/steering/steering.h"

namespace snp {
namespace {

std::string textOf(const NodeExpiry& expiry) {
  return fmt::format("{} {}", expiry.maxAge.value_or(0s).count(),
                     join({expiry.names.begin(), expiry.names.end()}, ","));
}

}  // namespace

std::string changeIdOf(const PoolSpec& spec) {
  return shortHash(fmt::format("{} {} {} {} {} {}", originOf(spec), spec.version ? spec.version->text() : "",
                               spec.size, spec.maxSize.value_or(-1), spec.name, textOf(spec.expiry)));
}

std::optional<std::string> whyStillHeld(const Record& record, const PoolRequest& request, WallTime now) {
  const SteeringNotes& notes = record.steering;
  const RolloutSettings& settings = request.settings;
  if (!isHeld(record) || notes.change != changeIdOf(request.spec)) return std::nullopt;
  const std::string title = fmt::format(R"(The rollout of pool "{}" is held)", request.spec.name);
  const bool isReleased = record.request == Request::promote || notes.holdSetting != nameOf(settings.hold);
  const bool isPaused = notes.heldBy == heldByPause || record.request == Request::pause;
  if (!isReleased && (isPaused || notes.heldBy == heldBySetting)) {
    return fmt::format("{} by {}. {}", title, isPaused ? "`safenodepool pause`" : "rollout.hold",
                       waysOutOfHold(heldBySetting));
  }
  if (!settings.windowIsClosed(now)) return std::nullopt;
  return fmt::format("{}, since rollout.window is closed until {}. {}", title,
                     settings.window->nextOpening(now), waysOutOfHold(heldByWindow));
}

bool isReturn(const Record& record, const PoolRequest& request, bool unfinished) {
  if (!unfinished || !request.previous) return false;
  // A run that fixes drift, or an adopted pool, has the same spec before and after too.
  const std::string& underWay = record.steering.change;
  const std::string change = changeIdOf(request.spec);
  return change == changeIdOf(*request.previous) && !underWay.empty() && change != underWay;
}

}  // namespace snp
