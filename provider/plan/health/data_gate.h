#pragma once

#include <optional>

#include "model/settings.h"
#include "plan/health/gate.h"

namespace snp {

// Passes while the leaving nodes hold no data that exists nowhere else.
class DataGate final : public Gate {
 public:
  // Notes whose data the user has given up, while the pods that the overrides name are still there.
  DataGate(const Snapshot& snapshot, const RolloutSettings& settings);

  GateAnswer check(const GateView& view) override;
  const Names& claimsGivenUp() const { return claimsGivenUp_; }

 private:
  const RolloutSettings& settings_;
  Names claimsGivenUp_;
  std::optional<Instant> foundAt_;
};

}  // namespace snp
