#pragma once

namespace snp {

// How much of a change plan is shown. All but `brief` list every workload and every finding.
enum class PlanFormat { brief, table, markdown };

// By the variable SAFENODEPOOL_PLAN, which also reaches a provider that an engine has started.
PlanFormat planFormatOfEnvironment();

inline constexpr const char* howToSeeAll = "SAFENODEPOOL_PLAN=table in the environment shows all.";

}  // namespace snp
