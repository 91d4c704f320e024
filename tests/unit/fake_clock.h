#pragma once

#include <string>
#include <vector>

#include "base/context.h"

namespace snp {

// Time passes only in sleep(). Tickers never fire.
class FakeClock : public Clock {
 public:
  Instant now() override { return Instant(elapsed); }
  WallTime wallNow() override { return WallTime(1'800'000'000s) + elapsed; }
  void sleep(Duration duration) override { elapsed += duration; }
  std::unique_ptr<Ticker> every(Duration, std::function<void()>) override {
    return std::make_unique<Ticker>();
  }

  Duration elapsed = 0s;
};

struct RecordingReporter : Reporter {
  void status(const std::string& line) override { lastStatus = line; }
  void info(const std::string& text) override { infos.push_back(text); }
  void warn(const std::string& text) override { warnings.push_back(text); }

  std::string lastStatus;
  std::vector<std::string> infos;
  std::vector<std::string> warnings;
};

}  // namespace snp
