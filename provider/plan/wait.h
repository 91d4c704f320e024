#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "model/snapshot.h"

namespace snp {

// Something that a rollout waits for.
struct Wait {
  std::string text;   // "the replacement of shop/cart to be Ready"
  std::string wayOn;  // whole sentences, for when patience runs out; may be empty
  Duration elapsed = 0s;
  std::optional<Duration> limit;  // none: for as long as the rollout as a whole makes progress
  ErrorKind onExpiry = ErrorKind::blocked;

  bool expired() const { return limit && elapsed >= *limit; }
  Error error() const;
};

}  // namespace snp
