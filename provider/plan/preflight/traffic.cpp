#include <algorithm>

#include "base/text.h"
#include "plan/preflight/analysis.h"
#include "plan/traffic/traffic.h"

namespace snp::preflight {
namespace {

const Pod* loneBackend(const Snapshot& snapshot, const Service& service) {
  const Pod* found = nullptr;
  for (auto entry = snapshot.pods.lower_bound(service.ns + "/");
       entry != snapshot.pods.end() && entry->second.ns == service.ns; ++entry) {
    if (!entry->second.serving() || !selects(service, entry->second)) continue;
    if (found != nullptr) return nullptr;
    found = &entry->second;
  }
  return found;
}

bool intercepts(const Snapshot& snapshot, const Webhook& webhook, const Pod& pod) {
  const Labels* labels = lookUp(snapshot.namespaces, pod.ns);
  return webhook.objects.matches(pod.labels) &&
         webhook.namespaces.matches(labels != nullptr ? *labels
                                                      : Labels{{"kubernetes.io/metadata.name", pod.ns}});
}

void checkWebhook(Analysis& analysis, const Webhook& webhook) {
  const Service* service = lookUp(analysis.snapshot.services, webhook.service);
  if (service == nullptr || !webhook.failsClosed || !webhook.onPodCreation) return;
  const Pod* backend = loneBackend(analysis.snapshot, *service);
  if (backend == nullptr || !intercepts(analysis.snapshot, webhook, *backend)) return;
  for (const MovingWorkload& entry : analysis.moving) {
    if (entry.workload->ns != backend->ns) continue;
    const auto planned = std::ranges::find(entry.moves, backend, &PlannedMove::pod);
    if (planned == entry.moves.end() || !planned->stopsFirst()) continue;
    analysis.report(
        entry, codes::webhookDeadlock,
        fmt::format("its only ready pod must stop first, but serves the webhook {}, without which its "
                    "replacement cannot be created",
                    webhook.name),
        "Run a second replica, or exempt the webhook's own pods with a namespaceSelector or objectSelector.");
  }
}

}  // namespace

void checkTraffic(Analysis& analysis) {
  for (const auto& [name, webhooks] : analysis.snapshot.webhooks) {
    for (const Webhook& webhook : webhooks) checkWebhook(analysis, webhook);
  }
}

}  // namespace snp::preflight
