#include "base/threads.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace snp {
namespace {

// Some work, such as a watch, never ends by itself. So none is left waiting for a busy thread.
class ThreadPool {
 public:
  std::future<void> start(std::function<void()> work) {
    std::packaged_task<void()> job(std::move(work));
    auto result = job.get_future();
    const std::lock_guard lock(mutex_);
    if (idle_ == jobs_.size()) {
      std::thread(&ThreadPool::serve, this).detach();
      ++idle_;
    }
    jobs_.push_back(std::move(job));
    arrived_.notify_one();
    return result;
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      arrived_.wait(lock, [this] { return !jobs_.empty(); });
      auto job = std::move(jobs_.front());
      jobs_.pop_front();
      --idle_;
      lock.unlock();
      std::exchange(job, {})();
      lock.lock();
      ++idle_;
    }
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::packaged_task<void()>> jobs_;
  size_t idle_ = 0;
};

class ThreadTask final : public Task {
 public:
  explicit ThreadTask(std::future<void> result) : result_(std::move(result)) {}
  ThreadTask(const ThreadTask&) = delete;
  ThreadTask& operator=(const ThreadTask&) = delete;
  ~ThreadTask() override { result_.wait(); }

  bool hasEnded() const override {
    return result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  void wait() override { result_.get(); }

 private:
  std::shared_future<void> result_;
};

}  // namespace

std::unique_ptr<Task> startOnThread(std::function<void()> work) {
  // Never destroyed, since its idle threads outlive main().
  static auto* const pool = new ThreadPool;
  return std::make_unique<ThreadTask>(pool->start(std::move(work)));
}

void runSideBySide(size_t count, const std::function<bool(size_t)>& task, size_t mostAtOnce) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    try {
      for (size_t index = next++; index < count; index = next++) {
        if (!task(index)) next = count;
      }
    } catch (...) {
      next = count;
      throw;
    }
  };
  std::vector<std::unique_ptr<Task>> helpers;
  try {
    while (helpers.size() + 1 < std::min(count, mostAtOnce)) helpers.push_back(startOnThread(work));
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): this thread does their share
  }
  work();
  for (const auto& helper : helpers) helper->wait();
}

}  // namespace snp
