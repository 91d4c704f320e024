#include "plan/moving/harms.h"

#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "plan/overrides.h"

namespace snp {
namespace {

using Risk = Withdrawal::Risk;

struct RiskText {
  FindingCode code;
  std::string cause;
  const char* wayOn;
};

RiskText textOf(Risk risk, const std::string& refusal) {
  constexpr const char* addHook =
      "Give each container a preStop sleep action as long as rollout.trafficDelay.";
  switch (risk) {
    case Risk::lastEndpoint:
      return {codes::lastEndpoint, "its pod is the only endpoint, and stops before another is ready",
              "Run a second pod behind the Service."};
    case Risk::ownService:
      return {codes::memberService, "it leads to one member alone, which restarts", ""};
    case Risk::localTraffic:
      return {
          codes::localTraffic,
          "under externalTrafficPolicy: Local a balancer sends to a pod's node until its health check fails",
          "Give each container a preStop sleep action that outlasts that check."};
    case Risk::readinessIsMoot:
      return {codes::cannotWithdraw,
              "a readiness gate, publishNotReadyAddresses or a budget that wants no healthy pod keeps its "
              "pods in service until they stop",
              addHook};
    case Risk::delayTooLong:
      return {codes::shortWithdrawal,
              fmt::format(
                  "its pods can be kept out of service for only {}, and none of their labels can be removed",
                  formatDuration(longestWithdrawalByReadiness)),
              "Give each container a preStop sleep action that lasts until its balancer has dropped it."};
    case Risk::refused:
      break;
  }
  return {codes::withdrawalRefused,
          "the API server refuses to take its pods out of service first: " + refusal,
          "Exempt the kubeconfig's user from that policy, or give each container a preStop sleep action."};
}

}  // namespace

std::optional<ReplacementProblem> problemOf(const DryRunAnswer& answer, bool stopsFirst) {
  using Kind = DryRunAnswer::Kind;
  if (answer.isRefusal()) {
    return {{codes::replacementRefused, "its next pod would be refused: " + answer.message,
             "Change the workload, or the policy."}};
  }
  if (!answer.missingConfig.empty()) {
    return {{codes::configMissing, "its next pod cannot start without " + join(answer.missingConfig, " and "),
             "Create what is missing first. A pod that runs does not notice the loss."}};
  }
  if (answer.kind == Kind::webhookIsDown) {
    return {{codes::webhookDown, "no replacement can be created while a webhook is down: " + answer.message,
             "Fix that webhook."}};
  }
  if (!stopsFirst) return std::nullopt;
  if (answer.kind == Kind::notPermitted || answer.mayNotReadConfig) {
    return {{codes::unchecked,
             fmt::format("a pod stops first, and the kubeconfig's user may not {}",
                         answer.kind == Kind::notPermitted ? "try its replacement in a dry run"
                                                           : "check that its ConfigMaps and Secrets exist"),
             "Apply the optional role in examples/rbac/rehearse.yaml."}};
  }
  if (answer.kind != Kind::notAsked && answer.kind != Kind::noVerdict) return std::nullopt;
  return {{codes::notRehearsed, "the dry run of its replacement has had no answer",
           "Its pods stay until one has."}};
}

Findings requestFindings(const Workload& workload, const Consent& consent, const Withdrawal& withdrawal,
                         const std::string& refusal) {
  std::map<Risk, Names> atRisk;
  for (const auto& [service, risk] : withdrawal.risks) {
    // A refused way also explains why the other one fell short.
    const bool hasNoOtherPod = risk == Risk::lastEndpoint || risk == Risk::ownService;
    atRisk[refusal.empty() || hasNoOtherPod ? risk : Risk::refused].insert(service->key());
  }
  Findings findings;
  for (const auto& [risk, services] : atRisk) {
    const RiskText text = textOf(risk, refusal);
    findings.push_back(findingOn(workload, consent, text.code,
                                 fmt::format("requests to Service {} can fail, since {}",
                                             join({services.begin(), services.end()}, " and "), text.cause),
                                 text.wayOn));
  }
  return findings;
}

}  // namespace snp
