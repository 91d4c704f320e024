#include "model/plan_format.h"

#include <cstdlib>

#include "base/text.h"

namespace snp {

PlanFormat planFormatOfEnvironment() {
  const char* asked = std::getenv("SAFENODEPOOL_PLAN");  // NOLINT(concurrency-mt-unsafe): never set
  const std::string format = lowerCase(trim(asked != nullptr ? asked : ""));
  if (format.empty()) return PlanFormat::brief;
  return format == "markdown" ? PlanFormat::markdown : PlanFormat::table;
}

}  // namespace snp
