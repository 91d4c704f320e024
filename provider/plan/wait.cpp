#include "plan/wait.h"

namespace snp {

Error Wait::error() const {
  if (limit == 0s) return {onExpiry, fmt::format("it would have to wait for {}. {}", text, wayOn)};
  return {onExpiry, fmt::format("waited {} for {}.{}{}", formatDuration(elapsed), text,
                                wayOn.empty() ? "" : " ", wayOn)};
}

void Timers::advance(Instant now) {
  now_ = now;
  std::erase_if(timers_, [](const auto& entry) { return !entry.second.asked; });
  for (auto& [condition, timer] : timers_) timer.asked = false;
}

Duration Timers::heldFor(const std::string& condition) {
  Timer& timer = timers_.try_emplace(condition, Timer{now_}).first->second;
  timer.asked = true;
  return now_ - timer.since;
}

}  // namespace snp
