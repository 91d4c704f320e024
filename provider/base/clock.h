#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/threads.h"
#include "base/time.h"

namespace snp {

// Set once, from any thread or a signal handler, when the user or the engine wants a run to stop.
class Cancellation {
 public:
  void request() { requested_ = true; }
  bool requested() const { return requested_; }

 private:
  std::atomic<bool> requested_ = false;
};

// A task that repeats until this is destroyed.
class Ticker {
 public:
  virtual ~Ticker() = default;
};

class Clock {
 public:
  virtual ~Clock() = default;

  virtual Instant now() = 0;
  virtual WallTime wallNow() = 0;
  virtual void sleep(Duration duration) = 0;
  // Runs `task` once a period, also while the caller is blocked in a slow call. It must not throw.
  virtual std::unique_ptr<Ticker> every(Duration period, std::function<void()> task) = 0;

  // Starts work that may sleep on this clock, beside the caller.
  virtual std::unique_ptr<Task> start(std::function<void()> work) { return startOnThread(std::move(work)); }

  // Returns false if the sleep was cut short.
  bool sleepUnlessCancelled(Duration duration, const Cancellation& cancellation);
};

Clock& systemClock();

// Counts the time that the machine was asleep too, which the monotonic clock leaves out.
class Stopwatch {
 public:
  explicit Stopwatch(Clock& clock) : clock_(&clock), start_(clock.now()), wallStart_(clock.wallNow()) {}

  Duration elapsed() const;

 private:
  Clock* clock_;
  Instant start_;
  WallTime wallStart_;
};

}  // namespace snp
