#include "plan/health/soak.h"

namespace snp {
namespace {

constexpr int mostHiccups = 3;

}  // namespace

void Soak::begin(Duration length, Instant now) {
  since_ = now;
  length_ = length;
}

bool Soak::startOver(std::string reason) {
  if (!since_) return false;
  since_.reset();
  lastReason_ = std::move(reason);
  return true;
}

bool Soak::startOverForHiccup(std::string reason) {
  if (!since_ || hiccups_ == mostHiccups) return false;
  ++hiccups_;
  return startOver(std::move(reason));
}

GateAnswer Soak::check(const GateView& view) {
  const Duration elapsed = view.now - since_.value_or(view.now);
  if (since_ && elapsed >= length_) return {};
  const std::string history =
      lastReason_.empty() ? "" : fmt::format("It last started over since {}.", lastReason_);
  return GateAnswer::waitFor({"the soak to end", history, elapsed, length_});
}

}  // namespace snp
