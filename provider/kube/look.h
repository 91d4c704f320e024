#pragma once

#include <optional>

#include "base/clock.h"
#include "base/result.h"

namespace snp {

class Cluster;

// Shows when the snapshot was last brought up to date. Each write to a pod takes the Look that it was decided
// on, and is sent only while that is fresh.
class Look {
 public:
  // Applies what the watches have brought, as Cluster::awaitChange() does. None while they are broken.
  static Result<std::optional<Look>> at(Cluster& cluster, Clock& clock, Duration patience);
  // For a write that is right whatever has changed.
  static Look ofAnyAge() { return {}; }

  bool isFresh() const { return !age_ || age_->elapsed() <= freshFor_; }

 private:
  Look() = default;

  std::optional<Stopwatch> age_;
  Duration freshFor_ = 0s;
};

inline constexpr Duration lookStaysFresh = 2s;

}  // namespace snp
