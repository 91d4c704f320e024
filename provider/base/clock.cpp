#include "base/clock.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace snp {
namespace {

class ThreadTicker final : public Ticker {
 public:
  ThreadTicker(Duration period, std::function<void()> task)
      : ticking_(startOnThread([this, period, task = std::move(task)] {
          while (!stopsWithin(period)) task();
        })) {}

  ~ThreadTicker() override {
    {
      const std::lock_guard lock(mutex_);
      stopped_ = true;
    }
    wake_.notify_all();
  }

 private:
  bool stopsWithin(Duration period) {
    std::unique_lock lock(mutex_);
    return wake_.wait_for(lock, period, [this] { return stopped_; });
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  bool stopped_ = false;
  std::unique_ptr<Task> ticking_;  // last, so that it ends first
};

class SystemClock final : public Clock {
 public:
  Instant now() override { return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now()); }
  WallTime wallNow() override {
    return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
  }
  void sleep(Duration duration) override { std::this_thread::sleep_for(duration); }
  std::unique_ptr<Ticker> every(Duration period, std::function<void()> task) override {
    return std::make_unique<ThreadTicker>(period, std::move(task));
  }
};

}  // namespace

bool Clock::sleepUnlessCancelled(Duration duration, const Cancellation& cancellation) {
  const Instant end = now() + duration;
  while (!cancellation.requested() && now() < end) sleep(std::min<Duration>(end - now(), 100ms));
  return !cancellation.requested();
}

Duration Stopwatch::elapsed() const {
  // The wall clock alone would not do, since it can be set back.
  return std::max(clock_->now() - start_, clock_->wallNow() - wallStart_);
}

Clock& systemClock() {
  static SystemClock clock;
  return clock;
}

}  // namespace snp
