#include "rollout/steering/notify.h"

#include <absl/strings/str_replace.h>

#include <nlohmann/json.hpp>

#include "net/json.h"
#include "rollout/steering/call.h"

namespace snp {
namespace {

constexpr Duration notificationTimeout = 5s;

// As the cloud's block names it. A guard and a move have only their kubeconfig.
std::string clusterOf(const Record& record, const Cluster& cluster) {
  for (const char* key : {"clusterName", "clusterId"}) {
    if (const std::string& name = valueOf(record.location, key); !name.empty())
      return redact(record.secrets.masked(fmt::format("/{}/{}", record.backend, key), name));
  }
  return redact(cluster.name());
}

std::string bodyOf(const Notification& notification, const std::string& cluster, WallTime now) {
  const Record& record = notification.record;
  const std::string pool = redact(record.secrets.masked("/name", record.name));
  const std::string message = redact(notification.message);

  std::string text = fmt::format("safenodepool, {}: {}\n{}", pool, notification.event, message);
  if (!record.stack.empty()) text += "\nStack: " + record.stack;
  if (!cluster.empty()) text += "\nCluster: " + cluster;
  Json body{{"event", notification.event},
            {"pool", pool},
            {"stack", record.stack},
            {"cluster", cluster},
            {"lineage", record.lineage},
            {"time", formatTime(now)},
            {"message", message},
            // A message can quote a pod, and Slack reads <!channel> as a mention.
            {"text", absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}})}};
  if (record.change && record.change->isOver()) body["receipt"] = record.log.receipt.summary();
  return jsonText(body);
}

}  // namespace

void sendNotifications(const Context& context, Cluster& cluster, const std::vector<Secret>& urls,
                       const Notification& notification) {
  // A run that was cancelled still says that it has stopped.
  const Cancellation never;
  for (size_t index = 0; index < urls.size(); ++index) {
    const HttpRequest request{
        "POST",
        "",
        {{"Content-Type", "application/json"}},
        bodyOf(notification, clusterOf(notification.record, cluster), context.clock.wallNow()),
        notificationTimeout};
    const auto reply = callEndpoint(cluster, {.url = urls[index]}, request, never);
    if (reply && reply->ok()) continue;
    context.reporter.warn(fmt::format(
        R"(rollout.notify[{}] did not get the event "{}": {}. The rollout is not affected.)", index,
        notification.event, reply ? fmt::format("HTTP {}", reply->status) : reply.error().message));
  }
}

}  // namespace snp
