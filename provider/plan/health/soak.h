#pragma once

#include <optional>
#include <string>

#include "plan/health/gate.h"

namespace snp {

// Passes once the moved pods have run for the soak's length.
class Soak final : public Gate {
 public:
  void begin(Duration length, Instant now);
  // It is to be begun again. Returns false if it was not running.
  bool startOver(std::string reason);
  // The same for a hiccup that is no verdict. A large cluster always has one, so only the first few count.
  bool startOverForHiccup(std::string reason);

  bool running() const { return since_.has_value(); }
  Duration length() const { return length_; }
  // Must be running.
  Instant end() const { return *since_ + length_; }

  GateAnswer check(const GateView& view) override;

 private:
  std::optional<Instant> since_;
  Duration length_ = 0s;
  std::string lastReason_;
  int hiccups_ = 0;
};

}  // namespace snp
