#include "rollout/steering/notify.h"

#include <absl/strings/str_replace.h>

#include <nlohmann/json.hpp>

#include "net/json.h"
#include "rollout/steering/call.h"

namespace snp {
namespace {

constexpr Duration notificationTimeout = 5s;

std::string bodyOf(const Notification& notification, WallTime now) {
  const std::string pool = redact(notification.pool);
  const std::string message = redact(notification.message);
  // A message can quote a pod, and Slack reads <!channel> as a mention.
  const std::string text =
      absl::StrReplaceAll(fmt::format("safenodepool, {}: {}\n{}", pool, notification.event, message),
                          {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
  return jsonText({{"event", notification.event},
                   {"pool", pool},
                   {"lineage", notification.lineage},
                   {"time", formatTime(now)},
                   {"message", message},
                   {"text", text}});
}

}  // namespace

void sendNotifications(const Context& context, Cluster& cluster, const std::vector<Secret>& urls,
                       const Notification& notification) {
  // A run that was cancelled still says that it has stopped.
  const Cancellation never;
  for (size_t index = 0; index < urls.size(); ++index) {
    const HttpRequest request{"POST",
                              "",
                              {{"Content-Type", "application/json"}},
                              bodyOf(notification, context.clock.wallNow()),
                              notificationTimeout};
    const auto reply = callEndpoint(cluster, {.url = urls[index]}, request, never);
    if (reply && reply->ok()) continue;
    context.reporter.warn(fmt::format(
        R"(rollout.notify[{}] did not get the event "{}": {}. The rollout is not affected.)", index,
        notification.event, reply ? fmt::format("HTTP {}", reply->status) : reply.error().message));
  }
}

}  // namespace snp
