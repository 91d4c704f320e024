#pragma once

#include <ctime>
#include <functional>
#include <memory>

#include "base/clock.h"

namespace snp::scale {

inline double cpuSeconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// Passes only in sleep(). It also keeps the CPU time of the model apart from the provider's.
class ModelTime : public Clock {
 public:
  // While one lives, the CPU time is the model's.
  class InModel {
   public:
    explicit InModel(ModelTime& time) : time_(time), start_(cpuSeconds()) {}
    InModel(const InModel&) = delete;
    InModel& operator=(const InModel&) = delete;
    ~InModel() { time_.modelSeconds_ += cpuSeconds() - start_; }

   private:
    ModelTime& time_;
    double start_;
  };

  Instant now() override { return Instant(1h + elapsed_); }
  WallTime wallNow() override { return WallTime(1'800'000'000s) + elapsed_; }

  void sleep(Duration duration) override {
    elapsed_ += duration;
    const auto task = repeated_.lock();
    if (!task || elapsed_ < repeatAt_) return;
    repeatAt_ = elapsed_ + period_;
    (*task)();
  }

  // A run repeats only one task: the renewal of its Lease.
  std::unique_ptr<Ticker> every(Duration period, std::function<void()> task) override {
    auto ticker = std::make_unique<Repeating>();
    repeated_ = ticker->task = std::make_shared<std::function<void()>>(std::move(task));
    period_ = period;
    return ticker;
  }

  // The work takes no time of the model's, so it ends at once.
  std::unique_ptr<Task> start(std::function<void()> work) override {
    work();
    return std::make_unique<Ended>();
  }

  Duration elapsed() const { return elapsed_; }
  double providerSeconds() const { return cpuSeconds() - modelSeconds_; }

 private:
  struct Ended : Task {
    bool hasEnded() const override { return true; }
    void wait() override {}
  };

  struct Repeating : Ticker {
    std::shared_ptr<std::function<void()>> task;
  };

  Duration elapsed_ = 0s;
  double modelSeconds_ = 0;
  std::weak_ptr<std::function<void()>> repeated_;
  Duration period_ = 0s;
  Duration repeatAt_ = 0s;
};

}  // namespace snp::scale
