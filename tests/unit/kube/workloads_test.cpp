#include <doctest/doctest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "kube/workloads/workload_kind.h"
#include "net/json.h"
#include "traits.h"

namespace snp {
namespace {

// The object is `base`, merged with `changes`.
Controller controllerOf(const std::string& kind, std::string_view base, std::string_view changes = "{}") {
  SpecPool specs;
  Json object = parseJson(base).value();
  object.merge_patch(parseJson(changes).value());
  return std::ranges::find(workloadKinds(), kind, &WorkloadKind::kind)->decode(JsonView(object), specs);
}

std::string updateOf(const Controller& controller) {
  if (controller.inCanary) return controller.stalled ? "stalled canary" : "canary";
  return controller.updating ? "updating" : "at rest";
}

TEST_CASE("the traits that other tests give Kubernetes' own kinds are the real ones") {
  for (const char* kind : {"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"})
    CHECK(traitsOf({"apps/v1", kind}) == build::traitsOf(kind));
}

TEST_CASE("an owner's kind is known by its group, in any version, and otherwise by its name") {
  CHECK(traitsOf({"argoproj.io/v2", "Rollout"}).hashLabel == "rollouts-pod-template-hash");
  CHECK(traitsOf({"rollouts.kruise.io/v1alpha1", "Rollout"}) == Traits{});
  CHECK(traitsOf({"apps.kruise.io/v1alpha1", "DaemonSet"}) == Traits{.perNode = true});
  CHECK(traitsOf({"apps.kruise.io/v1beta1", "StatefulSet"}) == Traits{.keepsPodNames = true});
}

TEST_CASE("a controller is updating only while older pods remain that it is to replace") {
  CHECK_FALSE(controllerOf("Deployment", R"({"metadata":{"generation":2},"status":{"observedGeneration":1}})")
                  .updating);
  CHECK(controllerOf("Deployment", R"({"status":{"replicas":1}})").updating);
  CHECK(controllerOf("StatefulSet", R"({"status":{"replicas":1,"updateRevision":"b"}})").updating);
  CHECK_FALSE(
      controllerOf(
          "StatefulSet",
          R"({"spec":{"updateStrategy":{"type":"OnDelete"}},"status":{"replicas":1,"updateRevision":"b"}})")
          .updating);
}

TEST_CASE("a DaemonSet tolerates what its controller adds") {
  const auto spec = controllerOf("DaemonSet", "{}").podSpec;
  CHECK(spec->tolerates({"node.kubernetes.io/unschedulable", "", "NoSchedule"}));
  CHECK_FALSE(spec->tolerates({"node.kubernetes.io/network-unavailable", "", "NoSchedule"}));
}

constexpr const char* rollout = R"({
  "metadata": {"generation": 3},
  "spec": {"replicas": 4, "strategy": {"canary": {"steps": [{"pause": {}}, {"pause": {"duration": "1m"}}]}}},
  "status": {"observedGeneration": "3", "replicas": 4, "updatedReplicas": 4, "stableRS": "a",
             "currentPodHash": "a", "selector": "app=web"}})";

TEST_CASE("a Rollout is in a canary for as long as two versions share its traffic") {
  const std::vector<std::pair<const char*, const char*>> rows{
      {R"({})", "at rest"},
      {R"({"spec":{"paused":true}})", "at rest"},
      {R"({"status":{"stableRS":null}})", "at rest"},
      {R"({"spec":{"restartAt":"2026-01-01T00:00:00Z"}})", "updating"},
      {R"({"status":{"currentPodHash":"b","updatedReplicas":0}})", "canary"},
      {R"({"status":{"replicas":8}})", "canary"},
      {R"({"status":{"currentPodHash":"b","currentStepIndex":1,"pauseConditions":[{"reason":"CanaryPauseStep"}]}})",
       "canary"},
      {R"({"status":{"currentPodHash":"b","currentStepIndex":0,"pauseConditions":[{"reason":"CanaryPauseStep"}]}})",
       "stalled canary"},
      {R"({"status":{"currentPodHash":"b","pauseConditions":[{"reason":"InconclusiveAnalysisRun"}]}})",
       "stalled canary"},
      {R"({"status":{"currentPodHash":"b","pauseConditions":[{"reason":"BlueGreenPause"}]}})", "canary"},
      {R"({"spec":{"strategy":{"blueGreen":{"autoPromotionEnabled":false}}},
           "status":{"currentPodHash":"b","pauseConditions":[{"reason":"BlueGreenPause"}]}})",
       "stalled canary"},
      {R"({"status":{"currentPodHash":"b","phase":"Degraded"}})", "stalled canary"},
      {R"({"status":{"currentPodHash":"b","phase":"Degraded","abort":true,"updatedReplicas":1}})", "canary"},
      {R"({"status":{"currentPodHash":"b","phase":"Degraded","abort":true,"updatedReplicas":0}})", "at rest"},
  };
  for (const auto& row : rows) {
    INFO(std::string(row.first));
    CHECK(updateOf(controllerOf("Rollout", rollout, row.first)) == std::string(row.second));
  }
}

TEST_CASE("a Rollout says what routes by its hash, and has its selector and generation in its status") {
  const Controller plain = controllerOf("Rollout", rollout);
  CHECK(plain.routesByHash == "");
  CHECK(plain.observedGeneration == 3);
  CHECK(plain.selector.text() == "app=web");
  const auto routing = [](const char* strategy) {
    return controllerOf("Rollout", rollout, fmt::format(R"({{"spec":{{"strategy":{}}}}})", strategy))
        .routesByHash;
  };
  CHECK(routing(R"({"canary":{"stableService":"web"}})") == "its Service web");
  CHECK(routing(R"({"blueGreen":{"activeService":"live"}})") == "its Service live");
  CHECK(routing(R"({"canary":{"trafficRouting":{"istio":{}}}})") == "its trafficRouting");
}

TEST_CASE("a CloneSet is in a canary while its update is paused or split by a partition") {
  constexpr const char* updating =
      R"({"spec": {"replicas": 4}, "status": {"replicas": 4, "updatedReplicas": 1,
      "expectedUpdatedReplicas": 4, "currentRevision": "a", "updateRevision": "b"}})";
  const std::vector<std::tuple<const char*, const char*, const char*>> rows{
      {R"({})", R"({})", "updating"},
      {R"({"partition":"0%"})", R"({})", "updating"},
      {R"({"type":"OnDelete"})", R"({})", "at rest"},
      {R"({"partition":3,"paused":true})", R"({"currentRevision":"b"})", "at rest"},
      {R"({"partition":"100%"})", R"({"updatedReplicas":0,"expectedUpdatedReplicas":null})", "at rest"},
      {R"({"partition":"50%"})", R"({"expectedUpdatedReplicas":2})", "canary"},
      {R"({"partition":3})", R"({"expectedUpdatedReplicas":1})", "stalled canary"},
      {R"({"paused":true})", R"({"updatedReplicas":0})", "stalled canary"},
  };
  for (const auto& [strategy, status, expected] : rows) {
    const auto changes = fmt::format(R"({{"spec":{{"updateStrategy":{}}},"status":{}}})", strategy, status);
    INFO(changes);
    CHECK(updateOf(controllerOf("CloneSet", updating, changes)) == std::string(expected));
  }
}

}  // namespace
}  // namespace snp
