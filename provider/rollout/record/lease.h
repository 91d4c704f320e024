#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/context.h"
#include "kube/cluster.h"

namespace snp {

// The right to change one lineage. It is renewed in the background and released on destruction.
class HeldLease {
 public:
  // Waits a dead holder out. Fails, naming the holder, beside a live one.
  static Result<std::unique_ptr<HeldLease>> acquire(Cluster& cluster, const std::string& lineage,
                                                    const Context& context);

  HeldLease(Cluster& cluster, Clock& clock, Lease lease);
  ~HeldLease();

  // To be asked before each write. Fails if another run has taken the Lease, or may have.
  Result<> confirm();
  // For a lineage that is gone.
  void deleteOnRelease() { deletes_ = true; }

 private:
  Result<> renew();

  Cluster& cluster_;
  Clock& clock_;
  std::mutex mutex_;
  Lease lease_;
  Instant renewedAt_;
  std::optional<Error> lost_;
  bool deletes_ = false;
  std::unique_ptr<Ticker> heartbeat_;
};

}  // namespace snp
