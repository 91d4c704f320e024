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

void checkBalancer(Analysis& analysis, const BalancerTarget& balancer, const Service& service) {
  if (!service.localTraffic ||
      std::ranges::find_first_of(service.nodePorts, balancer.nodePorts) == service.nodePorts.end()) {
    return;
  }
  for (const auto& [uid, workload] : analysis.workloads) {
    for (const Pod* pod : workload.pods) {
      const Duration grace = pod->spec->gracePeriod;
      if (grace >= balancer.detection || !selects(service, *pod) ||
          !analysis.input.leaving.contains(pod->node))
        continue;
      analysis.report(
          workload,
          findingOn(
              workload, consentOf(analysis.settings, overrideFor(analysis.settings, workload, *pod)),
              codes::shortGrace,
              fmt::format(
                  "its pods stop within {}, but balancer {} can take {} to notice, and Service {}/{} has "
                  "externalTrafficPolicy: Local",
                  formatDuration(grace), balancer.name, formatDuration(balancer.detection), service.ns,
                  service.name),
              fmt::format("Give the pods a preStop sleep and a terminationGracePeriodSeconds above {}.",
                          formatDuration(balancer.detection))));
    }
  }
}

}  // namespace

void checkTraffic(Analysis& analysis) {
  for (const auto& [name, webhooks] : analysis.snapshot.webhooks) {
    for (const Webhook& webhook : webhooks) checkWebhook(analysis, webhook);
  }
  for (const BalancerTarget& balancer : analysis.input.balancers) {
    for (const auto& [key, service] : analysis.snapshot.services) checkBalancer(analysis, balancer, service);
  }
}

}  // namespace snp::preflight
