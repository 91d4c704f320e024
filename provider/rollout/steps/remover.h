#pragma once

#include <optional>

#include "cloud/cloud.h"
#include "net/retry.h"
#include "plan/wait.h"

namespace snp {

// Takes clearances to the cloud. Nothing else calls the cloud's removals.
class Remover {
 public:
  explicit Remover(const Context& context) : context_(context) {}

  // One attempt. The request is not sent once `sinceListing` has passed `freshFor`, since the lists behind
  // the clearance are then too old. Returns what to wait for before the next attempt, or none if the machines
  // are gone.
  Result<std::optional<Wait>> attempt(Cloud& cloud, const Clearance& clearance, const Stopwatch& sinceListing,
                                      Duration freshFor);
  // How long to wait before that attempt.
  Duration nextDelay() { return delays_.next(); }
  // Whether the cloud has taken the last request, or may have.
  bool mayHaveActed() const { return mayHaveActed_; }

 private:
  const Context& context_;

  Backoff delays_{500ms, 10s};
  bool mayHaveActed_ = false;
  std::optional<Instant> unclearSince_;
};

// How long a list stays fresh, counted from its start: about 10 s, and more where lists are slow.
Duration freshnessFor(Duration listTime);

}  // namespace snp
