#include "kube/look.h"

#include "kube/cluster.h"

namespace snp {

Result<std::optional<Look>> Look::at(Cluster& cluster, Clock& clock, Duration patience) {
  SNP_TRY(cluster.awaitChange(patience));
  if (!cluster.current()) return std::nullopt;
  Look look;
  look.age_.emplace(clock);
  // Deciding takes longer in a large cluster, which gets up to 3 s more.
  look.freshFor_ = lookStaysFresh + 1ms * std::ssize(cluster.snapshot().pods) / 50;
  return look;
}

}  // namespace snp
