#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/context.h"
#include "base/result.h"
#include "net/http.h"

namespace snp {

struct RetryPolicy {
  Duration patience = 2min;  // no wait runs past this, counted from the first try
  Duration firstDelay = 100ms;
  Duration longestDelay = 10s;
  Duration tryTimeout = 70s;
  bool singleTry = false;  // the caller decides whether to try again

  // For previews and Diff, which must not hang for want of network.
  static RetryPolicy quick() { return {2s, 100ms, 1s, 10s}; }
  // quick() if the context is impatient.
  static RetryPolicy of(const Context& context) { return context.impatient ? quick() : RetryPolicy{}; }
};

enum class Idempotency {
  repeatable,  // twice is as good as once
  once,        // sent again only if the server cannot have acted on it
};

struct Call {
  std::string name;  // for messages: "list pods"
  Idempotency idempotency = Idempotency::repeatable;
  // Whether a reply is worth another try. Unset: passingStatus().
  std::function<bool(const HttpResponse&)> passing;
};

// 408, 429, and 5xx but for 501.
bool passingStatus(int status);
// By Retry-After, which holds seconds or a date.
Duration askedDelay(const HttpResponse& response, WallTime now);
// Whether a try that did not succeed may still have been applied.
bool mayHaveActed(const HttpOutcome& outcome);

// One try of a request that changes something. It is sent only if the context's WriteGuard allows it now.
HttpOutcome sendWrite(const Context& context, const std::function<HttpOutcome()>& send);

// One try, which should take no longer than `timeout`. It builds its request anew, so that signatures and
// tokens are fresh.
using Attempt = std::function<HttpOutcome(Duration timeout)>;

// The one retry loop. Returns the first reply that is not passing, whatever its status. The error is
// `unavailable` when time ran out or a call made `once` may have been applied, `invalid` for a permanent
// failure, `blocked` for a withheld write, and `cancelled`. After cancellation or the deadline a call still
// gets its first try and a few quick retries, because the clean-up goes through here.
Result<HttpResponse> sendWithRetries(const Context& context, const RetryPolicy& policy, const Call& call,
                                     const Attempt& attempt);

// Delays that double.
class Backoff {
 public:
  Backoff(Duration first, Duration longest) : next_(first), longest_(longest) {}
  Duration next();

 private:
  Duration next_;
  Duration longest_;
};

// Sleeps between two looks at something. Fails with `cancelled`, or with `unavailable` at the deadline.
Result<> pauseWhileWaiting(const Context& context, Duration delay, std::string_view waitingFor);

// A server's message with no secret, on one short line.
std::string oneLine(const std::string& message);
// "HTTP 503: the server's own message", on one short line.
std::string describeReply(const HttpResponse& response);

}  // namespace snp
