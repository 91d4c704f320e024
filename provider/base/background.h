#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "base/result.h"

namespace snp {

// One call at a time that runs beside its owner, who takes the result later. An exception becomes an error.
template <class T = void>
class Background {
 public:
  // From start() until the result is taken.
  bool isBusy() const { return task_ != nullptr; }

  void start(Clock& clock, std::function<Result<T>()> call) {
    result_ = std::make_shared<std::optional<Result<T>>>();
    task_ = clock.start([result = result_, call = std::move(call)] { result->emplace(catching(call)); });
  }

  // These two return none if no call was started, and take() also while the call runs.
  std::optional<Result<T>> take() { return task_ && task_->hasEnded() ? await() : std::nullopt; }
  std::optional<Result<T>> await() {
    if (!task_) return std::nullopt;
    std::exchange(task_, nullptr)->wait();
    return std::move(*result_);
  }

 private:
  std::shared_ptr<std::optional<Result<T>>> result_;
  std::unique_ptr<Task> task_;
};

}  // namespace snp
