#include "pulumi/status_line.h"

namespace snp::pulumi {
namespace {

constexpr Duration pause = 1s;

}  // namespace

StatusLine::StatusLine(Clock& clock, std::function<void(const std::string&)> show)
    : clock_(clock), show_(std::move(show)) {}

void StatusLine::set(const std::string& line) {
  const std::lock_guard lock(mutex_);
  latest_ = line;
  showIfDue();
  if (ticker_) return;
  ticker_ = clock_.every(pause / 4, [this] {
    const std::lock_guard tickLock(mutex_);
    showIfDue();
  });
}

void StatusLine::showIfDue() {
  if (latest_ == shown_ || (shownAt_ && clock_.now() - *shownAt_ < pause)) return;
  shown_ = latest_;
  show_(shown_);
  // Taken afterwards, so that a slow engine cannot hold up a rollout line after line.
  shownAt_ = clock_.now();
}

}  // namespace snp::pulumi
