#include "rollout/record/lease.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "plan/other_rollouts.h"

namespace snp {
namespace {

constexpr Duration leaseDuration = 15s;
constexpr Duration renewalPeriod = 2s;
// A write may start this long after a renewal, which leaves it the rest of the Lease to arrive.
constexpr Duration recentRenewal = 5s;
constexpr Duration longestWaitOut = 30s;
constexpr Duration outagePatience = 2min;

std::string holderName() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("{} (process {}, run {})", host.data(), getpid(), randomId().substr(0, 6));
}

// The Lease as it can be taken: absent, released, or unchanged for its duration by our own clock.
Result<Lease> awaitFree(Cluster& cluster, const std::string& name, const std::string& self,
                        const Context& context) {
  SNP_LET(first, cluster.readLease(name));
  if (!first) return Lease{name};
  const Instant end = context.clock.now() + std::min(first->duration, longestWaitOut);
  Lease lease = *first;
  while (!lease.holder.empty() && lease.holder != self) {
    if (lease.resourceVersion != first->resourceVersion) {
      return fail(
          ErrorKind::blocked,
          "another run is changing these nodes: {} has held the Lease kube-system/{} since {}. Let it "
          "finish or stop it, then try again.",
          lease.holder, name, formatTime(lease.acquiredAt));
    }
    if (context.clock.now() >= end) break;
    context.reporter.status(
        fmt::format("Waiting to see whether the run of {} is still alive.", lease.holder));
    if (!context.clock.sleepUnlessCancelled(500ms, context.cancellation)) {
      return fail(ErrorKind::cancelled, "the run was cancelled.");
    }
    SNP_LET(latest, cluster.readLease(name));
    lease = latest.value_or(Lease{name});
  }
  return lease;
}

}  // namespace

Result<std::unique_ptr<HeldLease>> HeldLease::acquire(Cluster& cluster, const std::string& lineage,
                                                      const Context& context) {
  const std::string self = holderName();
  for (int attempt = 0;; ++attempt) {
    Stopwatch sinceSent(context.clock);
    auto lease = awaitFree(cluster, objectNameOf(lineage), self, context).and_then([&](const Lease& free) {
      sinceSent = Stopwatch(context.clock);
      const WallTime now = context.clock.wallNow();
      return cluster.writeLease({free.name, free.resourceVersion, self, leaseDuration, now, now});
    });
    if (lease) return std::make_unique<HeldLease>(cluster, context, std::move(*lease), sinceSent);
    const bool passing = failedWith(lease, ErrorKind::conflict) || failedWith(lease, ErrorKind::unavailable);
    if (!passing || attempt == 5 || context.cancellation.requested()) return fail(lease.error());
  }
}

HeldLease::HeldLease(Cluster& cluster, const Context& context, Lease lease, const Stopwatch& sinceRenewal)
    : cluster_(cluster), context_(context), lease_(std::move(lease)), sinceRenewal_(sinceRenewal) {
  requirement_.emplace(*context_.writeGuard, [this] { return confirm(); });
  heartbeat_ = context_.clock.every(renewalPeriod, [this] {
    // A renewal that fails shows at the next confirm().
    if (const std::unique_lock lock(renewing_, std::try_to_lock); lock)
      std::ignore = catching([this] { return renew(); });
  });
}

HeldLease::~HeldLease() {
  heartbeat_.reset();
  const auto renewed = [&] {
    const std::lock_guard lock(renewing_);
    return renew();
  }();
  if (!renewed && isLost()) context_.writeGuard->refuseFromNowOn(renewed.error());
  requirement_.reset();
  // If this fails, the next run waits the Lease out.
  if (!renewed) return;
  lease_.holder.clear();
  if (!deletes_ || !cluster_.deleteLease(lease_)) std::ignore = cluster_.writeLease(lease_);
}

bool HeldLease::isLost() {
  const std::lock_guard lock(mutex_);
  return lost_.has_value();
}

bool HeldLease::isRecent() {
  const std::lock_guard lock(mutex_);
  return !lost_ && sinceRenewal_.elapsed() < recentRenewal;
}

bool HeldLease::showsIn(const Snapshot& snapshot) const {
  const Lease* seen = lookUp(snapshot.leases, name_);
  return seen != nullptr && context_.clock.wallNow() - seen->renewedAt <= recentRenewal;
}

// The patience is shared by all callers, so a run that has given up does not wait again to clean up.
Result<> HeldLease::confirm() {
  while (!isRecent()) {
    std::unique_lock lock(renewing_);
    if (isRecent()) break;
    const Instant start = context_.clock.now();
    auto renewed = renew();
    if (isLost() || isRecent()) return renewed;
    failingSince_ = failingSince_.value_or(start);
    const bool isUrgent = context_.cancellation.requested() || failedWith(renewed, ErrorKind::denied);
    if (context_.clock.now() - *failingSince_ >= (isUrgent ? leaseDuration : outagePatience)) {
      return fail(ErrorKind::unavailable, "the Lease could not be renewed: {}",
                  renewed ? "the server answers too slowly" : renewed.error().message);
    }
    lock.unlock();
    if (!renewed) context_.clock.sleep(1s);
  }
  return {};
}

Result<> HeldLease::renew() {
  if (isLost()) return fail(*lost_);
  const Stopwatch sinceSent(context_.clock);
  lease_.renewedAt = context_.clock.wallNow();
  auto written = cluster_.writeLease(lease_);
  if (failedWith(written, ErrorKind::conflict) || failedWith(written, ErrorKind::notFound)) {
    // Our own last renewal, if its reply was lost, looks like another's write.
    SNP_LET(stored, cluster_.readLease(lease_.name));
    if (!stored || stored->holder != lease_.holder) {
      const std::string fate =
          !stored ? "deleted" : "taken by " + (stored->holder.empty() ? "another run" : stored->holder);
      const std::lock_guard lock(mutex_);
      lost_ = Error{ErrorKind::blocked, fmt::format("the Lease kube-system/{} was {}.", lease_.name, fate)};
      return fail(*lost_);
    }
    lease_.resourceVersion = stored->resourceVersion;
    written = cluster_.writeLease(lease_);
  }
  if (!written) return fail(written.error());
  lease_.resourceVersion = written->resourceVersion;
  const std::lock_guard lock(mutex_);
  sinceRenewal_ = sinceSent;
  if (sinceSent.elapsed() < recentRenewal) failingSince_.reset();
  return {};
}

}  // namespace snp
