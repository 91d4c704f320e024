#include "kube/outage_log.h"

#include <utility>

namespace snp {
namespace {

// A connection that is cut and at once made again keeps no client waiting.
constexpr Duration shortestOutage = 1s;
// Kubernetes' clients go back to short pauses only after this long.
constexpr Duration clientsForgetAfter = 2min;

}  // namespace

void OutageLog::noteFailure(Instant now) {
  const std::lock_guard lock(mutex_);
  failures_ = {failures_ ? failures_->since : now, now};
}

void OutageLog::noteAnswer(Instant now) {
  const std::lock_guard lock(mutex_);
  const auto failures = std::exchange(failures_, std::nullopt);
  if (!failures || failures->until - failures->since < shortestOutage) return;
  const bool followsLast = last_ && failures->since - last_->until < clientsForgetAfter;
  last_ = {followsLast ? last_->since : failures->since, now};
}

std::optional<ServerOutage> OutageLog::last() const {
  const std::lock_guard lock(mutex_);
  return last_;
}

}  // namespace snp
