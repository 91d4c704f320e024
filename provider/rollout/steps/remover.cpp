#include "rollout/steps/remover.h"

#include <atomic>
#include <memory>

namespace snp {
namespace {

enum class Request { notMade, sent, tooLate };

}  // namespace

Duration freshnessFor(Duration listTime) {
  return 10s + 2 * listTime;
}

Result<std::optional<Wait>> Remover::attempt(Cloud& cloud, const Clearance& clearance,
                                             const Stopwatch& sinceListing, Duration freshFor) {
  // Another thread may run the check, even after this call.
  const auto request = std::make_shared<std::atomic<Request>>(Request::notMade);
  const WriteGuard::Requirement fresh(*context_.writeGuard, [=]() -> Result<> {
    *request = sinceListing.elapsed() <= freshFor ? Request::sent : Request::tooLate;
    if (*request == Request::sent) return {};
    return fail(ErrorKind::blocked, "the last look at the cluster is too old.");
  });
  const auto answer =
      clearance.isForWholePool() ? cloud.deletePool(clearance) : cloud.removeMachines(clearance);

  const bool withheld = *request == Request::tooLate && failedWith(answer, ErrorKind::blocked);
  // A cloud reads the pool first. If that fails, the machines are still there to go back to.
  const bool wasAsked =
      (*request != Request::notMade && !withheld) || clearance.pool().state == PoolState::deleting;
  mayHaveActed_ = answer ? answer->kind != RemovalAnswer::Kind::busy : wasAsked;
  if (withheld) return Wait{"a fresh look at the cluster"};
  if (!answer) return fail(answer.error());
  if (answer->kind == RemovalAnswer::Kind::done) return std::nullopt;
  if (answer->kind != RemovalAnswer::Kind::unclear) {
    unclearSince_.reset();
  } else if (!unclearSince_) {
    unclearSince_ = context_.clock.now();
  } else if (context_.clock.now() - *unclearSince_ > RetryPolicy::of(context_).patience) {
    return fail(Error{ErrorKind::unavailable, answer->reason});
  }
  return Wait{fmt::format("the cloud to take the removal of {} ({})", clearance.text(), answer->reason)};
}

}  // namespace snp
