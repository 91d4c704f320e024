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
  std::string_view cause;  // what waits of its kind are for: "replacements". Empty if it is one of a kind
  int count = 1;           // of those that it stands for, as the most urgent of them

  bool expired() const { return limit && elapsed >= *limit; }
  Error error() const;
};

}  // namespace snp
