#pragma once

#include <optional>

#include "model/settings.h"
#include "plan/health/gate.h"
#include "plan/removal/local_data.h"

namespace snp {

// Passes while the leaving nodes hold no data that exists nowhere else.
class DataGate final : public Gate {
 public:
  // Notes whose data the user has given up, while the pods that the overrides name are still there.
  DataGate(const Snapshot& snapshot, const RolloutSettings& settings);

  GateAnswer check(const GateView& view) override;
  DataCheck checkFor(const Drain& drain) const { return {drain.leaving, claimsGivenUp_, drain.goingBack}; }

 private:
  const RolloutSettings& settings_;
  Names claimsGivenUp_;
  std::optional<Instant> foundAt_;
};

}  // namespace snp
