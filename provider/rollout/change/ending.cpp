#include "rollout/change/ending.h"

#include <algorithm>

#include "rollout/change/next.h"
#include "rollout/preflight.h"

namespace snp {
namespace {

Result<std::string> hold(Run& run, Rollout& rollout, const Error& cause) {
  SNP_TRY(rollout.prepareHold(cause));
  Journal& journal = run.journal();
  const int extraMachines = journal.record().log.receipt.extraMachines;
  const std::string cost = extraMachines > 0 ? fmt::format(", {} beyond the pool's size", extraMachines) : "";
  std::string message =
      fmt::format("Held at {}, since {}. Every machine is kept{}. {}", formatTime(run.clock().wallNow()),
                  cause.message, cost, waysOutOfHold(journal.change().heldBy));
  SNP_TRY(journal.end(Ending::held, message));
  run.context().reporter.info(message);
  return message;
}

std::string nextStepAfterRollback(const Change& change) {
  if (change.aborted) return "Put the old config back, or run `safenodepool promote` to try it again.";
  if (!change.needsPromotionToStart()) return "Fix the cause, then apply again.";
  return "It has failed before, so fix the cause and run `safenodepool promote` before you apply again.";
}

Error rollBack(Run& run, Rollout& rollout, const Error& cause) {
  const std::string reason = sentenceOf(cause);
  Change& change = run.journal().change();
  if (cause.kind != ErrorKind::aborted) ++change.rollbacks;
  const std::string message = rollout.describeRollback(reason, nextStepAfterRollback(change));
  run.steering().turnBack();
  run.phase("Rolling back, since " + reason.substr(0, std::min(reason.find(". "), reason.size() - 1)));
  const auto undone = catching([&] { return rollout.rollBack(message); });
  if (undone) return {ErrorKind::unhealthy, message};
  Error stopped = rollout.stop(undone.error(), true);
  stopped.message += "\nThe rollback began because " + reason;
  return stopped;
}

}  // namespace

bool rollsBack(const Error& cause, const FailedRun& run, const RolloutSettings& settings) {
  if (cause.kind == ErrorKind::aborted) return run.canGoBack;
  // A cloud operation that fails before any pod has moved was one that makes the new machines.
  const bool newMachinesAreToBlame =
      cause.kind == ErrorKind::unhealthy || (cause.kind == ErrorKind::failed && !run.podsBeganToMove);
  return newMachinesAreToBlame && run.canGoBack && !settings.pauseOnFailure;
}

Result<std::string> runToItsEnd(Run& run, Rollout& rollout) {
  auto done = catching([&] { return rollout.advance(); });
  run.steering().end();
  if (failedWith(done, ErrorKind::held)) {
    // Whatever keeps it from being held is no reason to roll it back.
    done = hold(run, rollout, done.error()).map_error([&](const Error& cause) {
      return rollout.stop(cause, false);
    });
  } else if (!done) {
    const Error cause = done.error();
    done = fail(rollsBack(cause, rollout.standing(), run.settings()) ? rollBack(run, rollout, cause)
                                                                     : rollout.stop(cause, false));
  }
  if (run.hasLostLease()) return done;

  const Record& record = run.journal().record();
  std::string message = done ? *done : done.error().message;
  if (done && !isHeld(record) && run.journal().hasReceipt()) {
    message += " " + record.log.receipt.text();
    run.context().reporter.info(message);
  }
  run.steering().notifyOfEnd(message);
  return done;
}

}  // namespace snp
