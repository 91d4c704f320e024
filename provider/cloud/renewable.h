#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <optional>

#include "base/clock.h"
#include "base/result.h"

namespace snp {

// Keeps a credential fresh. It needs a member `std::optional<WallTime> expiry`. Safe to use from any thread.
template <class Credential>
class Renewable {
 public:
  using Source = std::function<Result<Credential>()>;

  Renewable(Clock& clock, Source source) : clock_(clock), source_(std::move(source)) {}

  Result<Credential> get() {
    // A cluster's token comes of this one, and should last for a while.
    constexpr Duration margin = 15min;
    const std::lock_guard lock(mutex_);
    const WallTime now = clock_.wallNow();
    if (current_ && (!renewAt_ || now < *renewAt_)) return *current_;
    auto renewed = source_();
    // While a renewal fails, the old one serves for as long as it lasts.
    if (!renewed && (!current_ || current_->expiry.value_or(now) <= now)) return renewed;
    if (renewed) current_ = std::move(*renewed);
    renewAt_ = current_->expiry;
    if (renewAt_) *renewAt_ -= std::min(margin, (*renewAt_ - now) / 2);
    return *current_;
  }

  // After the cloud has rejected it.
  void discard() {
    const std::lock_guard lock(mutex_);
    current_.reset();
  }

 private:
  Clock& clock_;
  Source source_;
  std::mutex mutex_;
  std::optional<Credential> current_;
  std::optional<WallTime> renewAt_;
};

}  // namespace snp
