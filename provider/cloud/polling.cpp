#include "cloud/polling.h"

#include "net/retry.h"

namespace snp {

Result<> pollUntil(const Context& context, const std::string& waitingFor, const Polling& polling,
                   const std::function<Result<bool>()>& isDone) {
  const Instant end = context.clock.now() + polling.patience;
  for (Backoff delays(100ms, polling.longestDelay);;) {
    SNP_LET(done, isDone());
    if (done) return {};
    if (context.clock.now() >= end) {
      const std::string waited =
          fmt::format("waited {} for {}", formatDuration(polling.patience), waitingFor);
      if (polling.advice.empty()) return fail(ErrorKind::unavailable, "{}", waited);
      return fail(ErrorKind::blocked, "{}. {}", waited, polling.advice);
    }
    SNP_TRY(pauseWhileWaiting(context, delays.next(), waitingFor));
  }
}

}  // namespace snp
