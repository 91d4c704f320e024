#pragma once

#include <string>
#include <string_view>

#include "model/finding.h"
#include "model/settings.h"
#include "plan/workload.h"

namespace snp {

// What an entry of rollout.overrides is matched against.
struct OverrideTarget {
  std::string_view ns;
  std::string_view kind;
  std::string_view name;
  const Labels& labels;
};

bool matches(const Override& entry, const OverrideTarget& target);

// The sum of the entries that match. Later ones fill in what earlier ones leave unset.
Override overrideFor(const RolloutSettings& settings, const OverrideTarget& target);
// With the pod's own annotation, where no entry sets `move`.
Override overrideFor(const RolloutSettings& settings, const Workload& workload, const Pod& pod);

// The harms that this sum of entries accepts.
Consent consentOf(const RolloutSettings& settings, const Override& asked);
// For a controller, whether it has pods or not.
Consent consentFor(const RolloutSettings& settings, const Controller& controller);

// A finding on the workload. If an override can accept its consequence, it offers that one.
Finding findingOn(const Workload& workload, const Consent& consent, FindingCode code, std::string cause,
                  std::string wayOn);
// The finding with another offer, for a stall that a way to move would end.
Finding offering(Finding finding, const Workload& workload, Override settings);

}  // namespace snp
