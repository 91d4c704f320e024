#include "pulumi/status_line.h"

#include "net/printable.h"

namespace snp::pulumi {
namespace {

constexpr Duration pause = 1s;
constexpr Duration heartbeat = 1min;

}  // namespace

StatusLine::StatusLine(Clock& clock, bool onTerminal, std::function<void(const std::string&)> show)
    : clock_(clock), onTerminal_(onTerminal), show_(std::move(show)) {}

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
  const bool isNews = onTerminal_ ? latest_ != shown_ : withoutClock(latest_) != withoutClock(shown_);
  if (shownAt_ && clock_.now() - *shownAt_ < (isNews ? pause : heartbeat)) return;
  shown_ = latest_;
  show_(shown_);
  // Taken afterwards, so that a slow engine cannot hold up a rollout line after line.
  shownAt_ = clock_.now();
}

}  // namespace snp::pulumi
