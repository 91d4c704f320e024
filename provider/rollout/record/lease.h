#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/context.h"
#include "kube/cluster.h"

namespace snp {

// The right to change one lineage. It is renewed in the background and released on destruction. While it is
// held, the call's WriteGuard confirms it before each write; once it is lost, the guard lets none out.
class HeldLease {
 public:
  // Waits a dead holder out. Fails, naming the holder, beside a live one.
  static Result<std::unique_ptr<HeldLease>> acquire(Cluster& cluster, const std::string& lineage,
                                                    const Context& context);

  HeldLease(Cluster& cluster, const Context& context, Lease lease, const Stopwatch& sinceRenewal);
  ~HeldLease();

  // Fails if another run has taken the Lease, or may have.
  Result<> confirm();
  bool isLost();
  // Whether the snapshot has a recent renewal of ours. If not, the watches lag or have stalled.
  bool showsIn(const Snapshot& snapshot) const;
  // For a lineage that is gone.
  void deleteOnRelease() { deletes_ = true; }

 private:
  bool isRecent();
  Result<> renew();

  Cluster& cluster_;
  Context context_;
  std::mutex renewing_;  // held across the request; guards lease_
  Lease lease_;
  std::optional<Instant> failingSince_;  // guarded by it too
  std::string name_ = lease_.name;
  std::mutex mutex_;  // guards the next two
  Stopwatch sinceRenewal_;
  std::optional<Error> lost_;
  bool deletes_ = false;
  std::optional<WriteGuard::Requirement> requirement_;
  std::unique_ptr<Ticker> heartbeat_;
};

}  // namespace snp
