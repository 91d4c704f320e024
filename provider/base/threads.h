#pragma once

#include <functional>
#include <memory>

// The process has one pool of threads, which grows as needed and lasts.
namespace snp {

// Work that runs beside its owner. Destroying it waits for its end.
class Task {
 public:
  virtual ~Task() = default;

  virtual bool hasEnded() const = 0;
  // Throws what the work has thrown.
  virtual void wait() = 0;
};

// Starts the work at once. Throws std::system_error if no thread can start.
std::unique_ptr<Task> startOnThread(std::function<void()> work);

// Runs task(0) to task(count - 1), `mostAtOnce` at a time, or fewer if threads are short. Once one returns
// false or throws, no further one starts. The first exception is thrown when all have ended.
void runSideBySide(size_t count, const std::function<bool(size_t)>& task, size_t mostAtOnce = 6);

}  // namespace snp
