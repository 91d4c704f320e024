#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/clock.h"

namespace snp::pulumi {

// Shows at most one line a second. The latest is never lost. A log prints each line, so there a clock that
// ticks is no news, and the line is repeated once a minute to show that the run is alive.
class StatusLine {
 public:
  StatusLine(Clock& clock, bool onTerminal, std::function<void(const std::string&)> show);

  void set(const std::string& line);

 private:
  void showIfDue();

  Clock& clock_;
  bool onTerminal_;
  std::function<void(const std::string&)> show_;
  std::mutex mutex_;
  std::string latest_;
  std::string shown_;
  std::optional<Instant> shownAt_;
  std::unique_ptr<Ticker> ticker_;  // last, so that it stops first
};

}  // namespace snp::pulumi
