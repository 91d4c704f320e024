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

// How long conditions have held without a break.
class Timers {
 public:
  // Forgets the conditions that were not asked about since the last call.
  void advance(Instant now);
  Duration heldFor(const std::string& condition);
  void restart(const std::string& condition) { timers_.erase(condition); }

 private:
  struct Timer {
    Instant since;
    bool asked = true;
  };

  Instant now_;
  Table<Timer> timers_;
};

}  // namespace snp
