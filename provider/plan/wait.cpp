#include "plan/wait.h"

namespace snp {

Error Wait::error() const {
  if (limit == 0s) return {onExpiry, fmt::format("it would have to wait for {}. {}", text, wayOn)};
  return {onExpiry, fmt::format("waited {} for {}.{}{}", formatDuration(elapsed), text,
                                wayOn.empty() ? "" : " ", wayOn)};
}

}  // namespace snp
