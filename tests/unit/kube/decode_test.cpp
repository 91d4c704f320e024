#include "kube/decode.h"

#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "kube/quantity.h"
#include "kube/reply.h"
#include "kube/slim_json.h"

namespace snp {
namespace {

class Object {
 public:
  explicit Object(std::string_view text) : json_(parseSlim(std::string(text)).value()) {}
  JsonView view() const { return json_.view(); }

 private:
  SlimJson json_;
};

Pod podOf(std::string_view text) {
  SpecPool specs;
  return decode::pod(Object(text).view(), specs);
}

TEST_CASE("quantities are exact, round up and do not overflow") {
  CHECK(parseQuantity("100m", Unit::thousandths) == 100);
  CHECK(parseQuantity(".5", Unit::thousandths) == 500);
  CHECK(parseQuantity("1n", Unit::thousandths) == 1);
  const std::vector<std::pair<const char*, int64_t>> whole{{"1.5Gi", 1'610'612'736},
                                                           {"5.", 5},
                                                           {"1500m", 2},
                                                           {"+1E3", 1000},
                                                           {"12e-1", 2},
                                                           {"-2k", -2000},
                                                           {"3M", 3'000'000},
                                                           {"1E", int64_t{1} << 56},
                                                           {"99999999999999999999999Ei", int64_t{1} << 56}};
  for (const auto& [text, value] : whole) CHECK(parseQuantity(text, Unit::whole) == value);
  for (const char* bad : {"", ".", "1K", "1 ", "Gi", "1e", "1.2.3", "1ki"})
    CHECK_FALSE(parseQuantity(bad, Unit::whole));
}

TEST_CASE("slim parsing drops bulk but no label, and limits nesting") {
  CHECK(
      Object(R"({"metadata":{"managedFields":[{"a":{"b":[1]}}],"labels":{"managedFields":"x"}},"n":[[1],2]})")
          .view()
          .dump() == R"({"metadata":{"labels":{"managedFields":"x"}},"n":[[1],2]})");
  CHECK_FALSE(parseSlim(std::string(1000, '[') + std::string(1000, ']')));
}

TEST_CASE("an item of a list keeps nothing of the one before it") {
  const std::vector<std::string> items{R"({"a":"text","b":{"c":[1,"x"]},"d":true})",
                                       R"({"a":{"e":"f"},"b":"text","d":null})",
                                       R"({"a":[],"b":[{"c":2.5}]})", "7", "{}"};
  std::vector<std::string> read;
  const auto list = parseSlim(R"({"kind":"List","items":[)" + join(items, ",") + R"(],"last":1})",
                              [&](JsonView head, JsonView item) {
                                CHECK(head.keys() == std::vector<std::string>{"kind"});
                                CHECK(item["a"].text() == (read.empty() ? "text" : ""));
                                read.push_back(item.dump());
                              });
  CHECK(read == items);
  CHECK(list.value().view().dump() == R"({"items":[],"kind":"List","last":1})");
}

TEST_CASE("requests are summed as the scheduler does") {
  const auto pod = podOf(R"({"spec":{"overhead":{"cpu":"10m"},
    "initContainers":[{"restartPolicy":"Always","resources":{"requests":{"cpu":"100m","memory":"1Ki"}}},
                      {"resources":{"requests":{"cpu":"1"}}}],
    "containers":[{"resources":{"requests":{"cpu":"200m","memory":"2Ki"}}}]}})");
  CHECK(pod.spec->requests == Resources{{"cpu", 1110}, {"memory", 3072}});
  CHECK(pod.spec->limits.empty());
}

TEST_CASE("a pod keeps only our annotations, and shares its spec") {
  const Object object(R"({"metadata":{"name":"p","annotations":{"big":"x","safenodepool/move":"wait"}},
    "spec":{"volumes":[{"name":"t","ephemeral":{}},{"persistentVolumeClaim":{"claimName":"data"}}]}})");
  SpecPool specs;
  const auto pod = decode::pod(object.view(), specs);
  CHECK(pod.annotations == Labels{{"safenodepool/move", "wait"}});
  CHECK(pod.claims == std::vector<std::string>{"data"});
  CHECK(pod.ephemeralClaims == std::vector<std::string>{"p-t"});
  CHECK(decode::pod(object.view(), specs).spec == pod.spec);
  CHECK(decode::pod(Object(R"({"spec":{"priorityClassName":"x"}})").view(), specs).spec != pod.spec);
}

TEST_CASE("replicas share their labels, and an edit of one's leaves the other's") {
  const Object object(R"({"metadata":{"labels":{"app":"web"}}})");
  SpecPool specs;
  const Pod first = decode::pod(object.view(), specs);
  Pod second = decode::pod(object.view(), specs);
  CHECK(&first.labels.all() == &second.labels.all());
  second.labels.edit()["app"] = "db";
  CHECK(valueOf(first.labels, "app") == "web");
  CHECK(valueOf(second.labels, "app") == "db");
}

TEST_CASE("an endpoint is ready unless its slice says otherwise, and only a pod's counts") {
  const EndpointSlice slice = decode::endpointSlice(Json::parse(R"({"endpoints": [
      {"targetRef": {"kind": "Pod", "uid": "c"}, "conditions": {"ready": true}},
      {"targetRef": {"kind": "Pod", "uid": "b"}, "conditions": {"ready": false, "serving": true}},
      {"targetRef": {"kind": "Pod", "uid": "a"}, "conditions": {}},
      {"addresses": ["192.0.2.1"], "conditions": {"ready": true}}]})"));
  CHECK(slice.ready == std::vector<std::string>{"a", "c"});
  CHECK(slice.unready == std::vector<std::string>{"b"});
}

TEST_CASE("only a hook that surely sleeps keeps a pod serving") {
  const auto sleepOf = [](const std::string& hook, const std::string& others = "") {
    const std::string containers = R"({"lifecycle":{"preStop":)" + hook + "}}" + others;
    return podOf(R"({"spec":{"containers":[)" + containers + "]}}").spec->preStopSleep;
  };
  CHECK(sleepOf(R"({"sleep":{"seconds":5}})") == 5s);
  CHECK_MESSAGE(sleepOf(R"({"exec":{"command":["/bin/sleep","7"]}})") == 0s, "the image may lack it");
  CHECK(sleepOf(R"({"exec":{"command":["/wait-shutdown"]}})") == 0s);
  CHECK(sleepOf(R"({"httpGet":{"path":"/drain"}})") == 0s);
  CHECK_MESSAGE(sleepOf(R"({"sleep":{"seconds":90}})") == 30s, "the grace period ends it");
  CHECK_MESSAGE(sleepOf(R"({"sleep":{"seconds":5}})", R"(,{"name":"other"})") == 0s, "either may serve");
}

TEST_CASE("matchLabelKeys narrow a selector, once") {
  const auto pod =
      podOf(R"({"metadata":{"labels":{"hash":"1","team":"a"}},"spec":{"affinity":{"podAntiAffinity":{
    "requiredDuringSchedulingIgnoredDuringExecution":[{"matchLabelKeys":["hash","absent"],"mismatchLabelKeys":["team"],
      "labelSelector":{"matchExpressions":[{"key":"hash","operator":"In","values":["1"]}]}}]}}}})");
  using enum Requirement::Operator;
  CHECK(pod.spec->antiAffinity.at(0).pods == Selector{{{"hash", in, {"1"}}, {"team", notIn, {"a"}}}});
}

TEST_CASE("a pod's problem is its most telling one") {
  const auto pod = podOf(R"({"status":{"conditions":[{"type":"Ready","status":"False","reason":"NotReady"}],
    "containerStatuses":[{"restartCount":2,"state":{"waiting":{"reason":"CrashLoopBackOff","message":"10s"}},
      "lastState":{"terminated":{"reason":"OOMKilled","finishedAt":"2027-01-01T00:00:00Z"}}}]}})");
  CHECK(pod.problem == "CrashLoopBackOff: 10s");
  CHECK(pod.restarts == 2);
  CHECK(pod.lastExitReason == "OOMKilled");
  CHECK(podOf(R"({"status":{"conditions":[{"type":"PodScheduled","status":"False","message":"0/3"}]}})")
            .problem == "Unschedulable: 0/3");
}

TEST_CASE("a budget's empty selector matches all, and its absent one nothing") {
  const auto budget = decode::budget(Object(R"({"spec":{"selector":{},"maxUnavailable":0}})").view());
  CHECK(budget.selector == Selector());
  CHECK(budget.maxUnavailable == Amount{0});
  CHECK_FALSE(budget.minAvailable);
  CHECK_FALSE(decode::budget(Object("{}").view()).selector);
}

TEST_CASE("an older volume is tied to the zones in its labels") {
  const auto volume =
      decode::volume(Object(R"({"metadata":{"labels":{"topology.kubernetes.io/zone":"a__b"}}})").view());
  CHECK(allows(volume.nodeAffinity, {.labels = {{"topology.kubernetes.io/zone", "b"}}}));
  CHECK_FALSE(allows(volume.nodeAffinity, {.labels = {{"topology.kubernetes.io/zone", "c"}}}));
}

}  // namespace
}  // namespace snp
