// Grafana's rollout-operator guards the zones of Mimir, Loki and Tempo, which are a StatefulSet each.
#include "addons/add_on.h"

namespace snp::addons {
namespace {

std::string budget(const Labels& labels, const Labels& /*annotations*/) {
  const std::string& name = valueOf(labels, "rollout-group");
  return name.empty() ? "" : "rollout group " + name;
}

// Each eviction that it allows closes the other zones for two minutes.
bool isItsEvictionWebhook(const Webhook& webhook) {
  return webhook.path == "/admission/pod-eviction" || webhook.name.ends_with(".grafana.com");
}

}  // namespace

AddOn rolloutOperator() {
  return {.budgetOf = budget, .countsDryRuns = isItsEvictionWebhook};
}

}  // namespace snp::addons
