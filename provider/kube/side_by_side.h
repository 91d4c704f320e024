#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

namespace snp {

// Runs task(0) to task(count - 1), `mostAtOnce` at a time. Once one returns false, no further one starts.
inline void runSideBySide(size_t count, const std::function<bool(size_t)>& task, size_t mostAtOnce = 6) {
  std::atomic<size_t> next = 0;
  std::vector<std::thread> workers(std::min(count, mostAtOnce));
  for (auto& worker : workers) {
    worker = std::thread([&] {
      for (size_t index = next++; index < count; index = next++) {
        if (!task(index)) next = count;
      }
    });
  }
  for (auto& worker : workers) worker.join();
}

}  // namespace snp
