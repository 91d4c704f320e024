#include "plan/method/harms.h"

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
  std::string wayOn;
};

RiskText textOf(Risk risk, const PodSpec& spec, Duration hook, const std::string& refusal) {
  const std::string addHook = hookAdvice(spec, hook);
  switch (risk) {
    case Risk::lastEndpoint:
      return {codes::lastEndpoint, "its pod is the only endpoint, and stops before another is ready",
              "Run a second pod behind the Service."};
    case Risk::soleRole:
      return {codes::lastEndpoint, "only one of its pods has the role that is selected, such as a primary's",
              "That role is empty while it is handed over. Have clients retry."};
    case Risk::ownService:
      return {codes::memberService, "it leads to one member alone, which restarts", ""};
    case Risk::localTraffic:
      return {spec.gracePeriod < hook ? codes::shortGrace : codes::localTraffic,
              fmt::format(
                  "under externalTrafficPolicy: Local a balancer sends to a pod's node for up to {} after "
                  "the pod is told to stop",
                  formatDuration(hook)),
              addHook};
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
              addHook};
    case Risk::podTargets:
      return {codes::shortWithdrawal,
              "its balancer sends to a pod until that is told to stop, and none of its pods' labels can be "
              "removed",
              addHook};
    case Risk::resetsConnections:
      return {codes::resetsConnections, "the data plane resets the connections of a pod that is withdrawn",
              addHook};
    case Risk::refused:
      break;
  }
  return {codes::withdrawalRefused,
          "the API server refuses to take its pods out of service first: " + refusal,
          "Exempt the kubeconfig's user from that policy. Or: " + addHook};
}

}  // namespace

std::string hookAdvice(const PodSpec& spec, Duration hook) {
  constexpr int64_t secondsToStop = 10;
  const int64_t seconds = std::chrono::ceil<std::chrono::seconds>(hook).count();
  const std::string grace =
      spec.gracePeriod > hook
          ? ""
          : fmt::format(", and set terminationGracePeriodSeconds to {}", seconds + secondsToStop);
  return fmt::format(
      "Give each container `lifecycle: {{preStop: {{sleep: {{seconds: {}}}}}}}` in place of any other "
      "preStop hook{}.",
      seconds, grace);
}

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
    const bool hasNoOtherPod =
        risk == Risk::lastEndpoint || risk == Risk::ownService || risk == Risk::soleRole;
    atRisk[refusal.empty() || hasNoOtherPod ? risk : Risk::refused].insert(service->key());
  }
  Findings findings;
  for (const auto& [risk, services] : atRisk) {
    const RiskText text = textOf(risk, *workload.pods.front()->spec, withdrawal.hook, refusal);
    findings.push_back(findingOn(workload, consent, text.code,
                                 fmt::format("requests to Service {} can fail, since {}",
                                             join({services.begin(), services.end()}, " and "), text.cause),
                                 text.wayOn));
  }
  return findings;
}

}  // namespace snp
