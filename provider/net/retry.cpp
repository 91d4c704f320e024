#include "net/retry.h"

#include <curl/curl.h>

#include <algorithm>
#include <random>

#include "base/secret.h"
#include "base/text.h"
#include "net/json.h"
#include "net/printable.h"

namespace snp {
namespace {

// What a call still gets after cancellation or the deadline.
constexpr int lateRetries = 3;
constexpr Duration lateFirstDelay = 100ms;
constexpr Duration lateTryTimeout = 10s;
constexpr Duration lateLongestDelay = 2s;

bool pastDeadline(const Context& context) {
  return context.deadline && context.clock.now() >= *context.deadline;
}

bool windingDown(const Context& context) {
  return context.cancellation.requested() || pastDeadline(context);
}

Duration timeoutOfTry(const Context& context, const RetryPolicy& policy) {
  if (windingDown(context)) return std::min(policy.tryTimeout, lateTryTimeout);
  if (!context.deadline) return policy.tryTimeout;
  return std::min(policy.tryTimeout, std::max(lateTryTimeout, *context.deadline - context.clock.now()));
}

void sleepWithin(const Context& context, Duration delay) {
  if (context.deadline) delay = std::min(delay, *context.deadline - context.clock.now());
  context.clock.sleepUnlessCancelled(delay, context.cancellation);
}

// Adds up to a quarter, so that calls which failed together do not all try again together.
Duration withJitter(Duration delay) {
  thread_local std::minstd_rand random(std::random_device{}());
  return delay + Duration(std::uniform_int_distribution<Duration::rep>(0, delay.count() / 4)(random));
}

}  // namespace

Duration askedDelay(const HttpResponse& response, WallTime now) {
  const auto header = response.headers.find("retry-after");
  if (header == response.headers.end()) return 0s;
  constexpr int64_t day = 86'400;
  if (const auto seconds = parseInteger(header->second)) return 1s * std::clamp<int64_t>(*seconds, 0, day);
  const time_t date = curl_getdate(header->second.c_str(), nullptr);
  return date < 0 ? 0s : std::max<Duration>(0s, WallTime(1s * date) - now);
}

bool passingStatus(int status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

bool mayHaveActed(const HttpOutcome& outcome) {
  return outcome ? outcome->status >= 500 || outcome->status == 408 : outcome.error().maybeReceived;
}

HttpOutcome sendWrite(const Context& context, const std::function<HttpOutcome()>& send) {
  const auto allowed = context.writeGuard->confirm();
  if (allowed) return send();
  return tl::unexpected(HttpFailure{HttpFailure::Kind::withheld, false, allowed.error().message});
}

Duration Backoff::next() {
  const Duration delay = std::min(next_, longest_);
  next_ = delay * 2;
  return delay;
}

Result<HttpResponse> sendWithRetries(const Context& context, const RetryPolicy& policy, const Call& call,
                                     const Attempt& attempt) {
  const Instant start = context.clock.now();
  Backoff backoff(policy.firstDelay, policy.longestDelay);
  Backoff lateBackoff(lateFirstDelay, lateLongestDelay);
  int lateLeft = lateRetries;
  for (int tries = 1;; ++tries) {
    HttpOutcome outcome = attempt(timeoutOfTry(context, policy));
    if (outcome && !(call.passing ? call.passing(*outcome) : passingStatus(outcome->status))) {
      return std::move(*outcome);
    }
    const std::string cause = outcome ? describeReply(*outcome) : outcome.error().message;
    const auto stop = [&](ErrorKind kind, std::string_view why) {
      return fail(kind, "could not {}: {} ({})", call.name, cause, why);
    };
    if (!outcome && outcome.error().kind == HttpFailure::Kind::withheld) {
      return fail(ErrorKind::blocked, "did not {}, since {}", call.name, cause);
    }
    if (!outcome && outcome.error().kind != HttpFailure::Kind::passing) {
      const bool stopped = outcome.error().kind == HttpFailure::Kind::stopped;
      return stop(stopped ? ErrorKind::cancelled : ErrorKind::invalid, "another try would not help");
    }
    if (policy.singleTry) return fail(ErrorKind::unavailable, "could not {}: {}", call.name, cause);
    if (call.idempotency == Idempotency::once && mayHaveActed(outcome)) {
      return stop(ErrorKind::unavailable, "not sent again, since it may have been applied");
    }

    const Duration asked = outcome ? askedDelay(*outcome, context.clock.wallNow()) : 0s;
    if (windingDown(context)) {
      if (lateLeft-- > 0 && asked <= lateLongestDelay) {
        context.clock.sleep(std::max(asked, lateBackoff.next()));
        continue;
      }
      return context.cancellation.requested()
                 ? stop(ErrorKind::cancelled, "the run was cancelled")
                 : stop(ErrorKind::unavailable, "the run's time limit has passed");
    }
    const Duration delay = std::max(asked, withJitter(backoff.next()));
    const Duration spent = context.clock.now() - start;
    if (spent + delay > policy.patience) {
      const std::string wish = asked > 0s ? "; the server asks for a wait of " + formatDuration(asked) : "";
      return stop(ErrorKind::unavailable, fmt::format("gave up after {} in {}{}", counted(tries, "attempt"),
                                                      formatDuration(spent), wish));
    }
    context.reporter.status(
        fmt::format("Could not {}: {}. Retrying in {}.", call.name, cause, formatDuration(delay)));
    sleepWithin(context, delay);
  }
}

Result<> pauseWhileWaiting(const Context& context, Duration delay, std::string_view waitingFor) {
  if (context.cancellation.requested()) {
    return fail(ErrorKind::cancelled, "cancelled while waiting for {}", waitingFor);
  }
  if (pastDeadline(context)) {
    return fail(ErrorKind::unavailable, "the run's time limit passed while waiting for {}", waitingFor);
  }
  sleepWithin(context, delay);
  return {};
}

std::string oneLine(const std::string& message) {
  constexpr size_t longest = 400;
  // Secrets go before the cut, which could leave a part that redact() no longer knows.
  std::string text = withoutLineBreaks(message);
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  if (text.size() > longest) {
    size_t cut = longest;
    while (cut > 0 && (static_cast<unsigned char>(text[cut]) & 0xC0U) == 0x80U) --cut;
    text = text.substr(0, cut) + "...";
  }
  return std::string(trim(text));
}

std::string describeReply(const HttpResponse& response) {
  const std::string text = oneLine(errorMessageIn(response.body));
  return fmt::format("HTTP {}{}{}", response.status, text.empty() ? "" : ": ", text);
}

}  // namespace snp
