#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/crypto.h"
#include "base/text.h"
#include "pool_fixture.h"
#include "resource/rollout_input.h"

namespace snp::fixture {
namespace {

using Part = Difference::Part;

Json json(const char* text) {
  return Json::parse(text);
}

Json block(const std::string& key, const Json& value) {
  return {{"exoscale", {{key, value}}}};
}

struct PoolTest : ScriptedLifecycle {
  Stored created(const Json& given = inputs()) {
    const Outcome outcome = pool->create(call, pool->check(call, given).value);
    REQUIRE_MESSAGE(!outcome.error, outcome.error->message);
    return outcome.stored.value();
  }

  // The changed paths, with "!" after one that replaces.
  std::string changes(const Stored& stored, const Json& given) {
    std::vector<std::string> paths;
    const Diff diff = pool->diff(call, stored, given).value();
    for (const auto& change : diff.changes) paths.push_back(change.path() + (change.replaces ? "!" : ""));
    return join(paths, " ");
  }

  Reading refreshed(const Stored& stored) { return pool->read(call, stored).value().value(); }

  FakeClock clock;
  Cancellation cancellation;
  RecordingReporter reporter;
  EngineCall call{{clock, cancellation, reporter}, Json::object(), "urn:workers", "workers"};
  std::unique_ptr<SafeNodePool> pool = resource();
};

TEST_CASE_FIXTURE(PoolTest, "each mistake gives exactly one error, which names its field") {
  const std::vector<std::pair<const char*, const char*>> mistakes = {
      {R"({"size": null, "sizes": 3})", "sizes: unknown field. Did you mean size?"},
      {R"({"exoscale": null, "exoscal": {}})", "Did you mean exoscale?"},
      {R"({"exoscale": {"disk_size": 80}})", "exoscale.disk_size: unknown field. Did you mean diskSize?"},
      {R"({"colour": "red"})", "colour: unknown field. The fields here are adopt,"},
      {R"({"exoscale": null})", "no cloud block"},
      {R"({"exoscale": {"zone": ""}})", "exoscale.zone: is required"},
      {R"({"exoscale": {"diskSize": 10}})", "exoscale.diskSize: must be from 20 to 51200"},
      {R"({"exoscale": {"clusterId": "prod"}})", "exoscale.clusterId: must be an id"},
      {R"({"exoscale": {"kubeletImageGcs": [{}, {}]}})", "may have at most 1"},
      {R"({"exoscale": {"kubeletImageGcs": [{}], "kubeletImageGc": {"minAge": "1m"}}})", "only one"},
      {R"({"version": 1.3})", "such as v1.30"},
      {R"({"version": 1.34})", "such as v1.34"},
      {R"({"version": "latest"})", "version: must be a Kubernetes version"},
      {R"({"size": 2.5})", "size: must be a whole number"},
      {R"({"size": 99999999999})", "size: must be from 0"},
      {R"({"maxSize": 2})", "maxSize: must be at least size"},
      {R"({"labels": ["a"]})", "labels: must be a map, not a list"},
      {R"({"labels": {"a": 1.1}})", "labels.a: got a number that may have lost digits"},
      {R"({"labels": {"a": "two words"}})", "labels.a: a value is"},
      {R"({"labels": {"safenodepool/pool": "x"}})", R"(labels["safenodepool/pool"]: keys under)"},
      {R"({"taints": [{"key": "a", "value": "b", "effect": "noschedule"}]})", "Did you mean NoSchedule?"},
      {R"({"taints": [null]})", "taints[0]: must be an object"},
      {R"({"kubeconfig": {"path": "x"}})", "kubeconfig: got an object with no"},
      {R"({"rollout": {"soak": 90}})", "rollout.soak: must be a duration"},
      {R"({"rollout": {"timeout": "0s"}})", "rollout.timeout: must be longer than zero"},
      {R"({"rollout": {"maxSurge": 0}})", "no node could be replaced"},
      {R"({"rollout": {"overrides": [{"move": "leave"}]}})", "does not say which pods"},
      {R"({"rollout": {"overrides": [{"namespace": "a", "workload": ""}]}})", "workload: is empty"},
      {R"({"rollout": {"overrides": [{"namespace": "a", "selector": {}}]}})", "must be a label selector"},
      {R"({"rollout": {"overrides": [{"workload": "a", "selector": "b=c"}]}})", "Keep one"},
      {R"({"triggers": [[[[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]]]})", "nests more than 20"},
  };
  for (const auto& mistake : mistakes) {
    const InputProblems problems = pool->check(call, inputs(json(mistake.first))).problems;
    const std::string message = errorOf(problems).message;
    INFO(std::string(mistake.first), " gave: ", message);
    CHECK(problems.size() == 1);
    CHECK(mentions(message, mistake.second));
    CHECK(pool->create(call, inputs(json(mistake.first))).error);
  }
  CHECK(calls == 0);
}

TEST_CASE_FIXTURE(PoolTest, "values are taken as YAML and stack config deliver them") {
  created(inputs(json(R"({"size": "4", "labels": {"n": 7, "on": true}, "adopt": "",
      "kubeconfig": {"clusters": []}, "rollout": {"maxSurge": "25%", "maxUnavailable": 2, "soak": "1h30m",
      "onFailure": "pause", "strategy": "rolling", "requireZeroDowntime": "true",
      "overrides": [{"selector": {"app": "db"}, "move": "wait", "evictAfter": "90s"}]}})")));
  CHECK(request.spec.size == 4);
  CHECK(request.spec.machines.labels == Labels{{"n", "7"}, {"on", "true"}});
  CHECK(kubeconfig == R"({"clusters":[]})");
  CHECK(userKubeconfig);
  const RolloutSettings& settings = request.settings;
  CHECK(settings.maxSurge == Amount{25, true});
  CHECK(settings.maxUnavailable == Amount{2});
  CHECK(settings.soak == 90min);
  CHECK(settings.strategy == Strategy::rolling);
  CHECK((settings.pauseOnFailure && settings.requireZeroDowntime));
  CHECK(settings.overrides.at(0).selector == Selector::of({{"app", "db"}}));
  CHECK(settings.overrides.at(0).move == Move::wait);
  CHECK(settings.overrides.at(0).evictAfter == 90s);
}

TEST_CASE("the schema's rollout defaults are the model's") {
  const auto fields = [](const RolloutSettings& s) {
    return std::tuple(s.strategy, s.maxSurge, s.maxUnavailable, s.timeout, s.readyTimeout, s.settle, s.soak,
                      s.trafficDelay, s.deregisterDelay, s.pauseOnFailure, s.requireZeroDowntime, s.hold);
  };
  const Json defaults = Shape::ofInputs(poolToken).child("rollout").check(Json::object()).value;
  CHECK(defaults.size() == 12);
  CHECK((fields(settingsOf(defaults)) == fields({})));
}

TEST_CASE("any logical name gives a valid pool name and label") {
  CHECK(defaultPoolName("Web Workers_2") == "web-workers-2");
  CHECK(logicalNameLabel("Web_2") == "Web_2");
  for (const std::string& name :
       {std::string("--"), std::string("工人"), std::string(), std::string(300, 'x')}) {
    for (const auto& made : {defaultPoolName(name), logicalNameLabel(name)}) {
      CHECK(!made.empty());
      CHECK(!labelValueProblem(made));
    }
  }
  CHECK(defaultPoolName(std::string(99, 'x') + "a") != defaultPoolName(std::string(99, 'x') + "b"));
}

TEST_CASE_FIXTURE(PoolTest, "an unknown passes the check and the preview wherever it stands") {
  const Json full = inputs(json(R"({"name": "a", "maxSize": 5, "labels": {"a": "b"}, "kubeconfig": "k",
      "taints": [{"key": "a", "value": "b", "effect": "NoExecute"}], "exoscale": {"kubeletImageGcs": [{"minAge": "1m"}]},
      "rollout": {"maxSurge": 0, "maxUnavailable": 1, "overrides": [{"selector": {"a": "b"}}]}})"));
  const Stored stored = created(full);
  const Json leaves = full.flatten();
  for (const auto& leaf : leaves.items()) {
    for (Json::json_pointer at(leaf.key()); !at.empty(); at.pop_back()) {
      CAPTURE(at.to_string());
      Json given = full;
      given[at] = unknownValue();
      CHECK(errorOf(pool->check(call, given).problems).message == "");
      CHECK(changes(stored, given) != "");
      CHECK(!mentions(changes(stored, given), "!"));
      CHECK(pool->preview(call, stored, given).has_value());
      CHECK(pool->update(call, stored, given).error);
    }
  }
  CHECK(calls == 1);
}

TEST_CASE_FIXTURE(PoolTest, "another spelling is no change") {
  const Json first = inputs(patched(json(R"({"adopt": "old", "rollout": {"soak": "90s"},
      "taints": [{"key": "a", "value": "1", "effect": "NoSchedule"}, {"key": "b", "value": "2", "effect": "NoSchedule"}],
      "exoscale": {"kubeletImageGc": {"highThreshold": 90}}})"),
                                    block("securityGroupIds", {groupA, groupB})));
  const Stored stored = created(first);
  for (
      const Json& patch :
      {json(R"({"version": "1.34", "adopt": null, "name": "workers", "labels": {}, "onDelete": "drain"})"),
       json(R"({"adopt": "other", "rollout": {"soak": "1m30s", "timeout": "60m", "maxSurge": 1}})"),
       json(R"({"exoscale": {"instanceType": "Standard.MEDIUM", "diskSize": 50, "privateNetworkIds": []}})"),
       json(
           R"({"exoscale": {"kubeletImageGc": null, "kubeletImageGcs": [{"highThreshold": 90, "minAge": "2m"}]}})"),
       Json{{"taints", {first["taints"][1], first["taints"][0]}}},
       block("securityGroupIds", {groupB, groupA}),
       block("clusterId", "C1000000-0000-4000-8000-000000000001")}) {
    CAPTURE(patch.dump());
    CHECK(changes(stored, patched(first, patch)) == "");
  }
}

TEST_CASE_FIXTURE(PoolTest, "a change is named by its path, and only another cluster replaces") {
  const Stored stored = created();
  CHECK(changes(stored, inputs(json(R"({"version": "1.35", "labels": {"a.b/c": ""}})"))) ==
        R"(labels["a.b/c"] version)");
  CHECK(changes(stored, inputs(json(R"({"rollout": {"soak": "5s"}})"))) == "rollout.soak");
  CHECK(changes(stored, inputs(block("diskSize", 80))) == "exoscale.diskSize");
  CHECK(changes(stored, inputs(block("kubeconfigGroups", {"ops"}))) == "exoscale.kubeconfigGroups");
  CHECK(changes(stored, inputs(block("zone", "de-fra-1"))) == "exoscale.zone!");
  CHECK(changes(stored, inputs(block("clusterId", otherClusterId))) == "exoscale.clusterId!");
  CHECK(pool->update(call, stored, inputs(block("clusterId", otherClusterId))).error);
  CHECK(calls == 1);
}

TEST_CASE_FIXTURE(PoolTest, "unfinished work is a change, and an unreachable cloud only a warning") {
  const Stored stored = created();
  CHECK(!pool->diff(call, stored, inputs()).value().unfinished);
  CHECK(backend.lastDeadline == clock.now() + 5s);
  unfinished = UnfinishedWork::change;
  CHECK(pool->diff(call, stored, inputs()).value().unfinished);
  unfinished = fail(ErrorKind::unavailable, "no route");
  CHECK(!pool->diff(call, stored, inputs()).value().unfinished);
  CHECK(mentions(reporter.warnings.at(0), "no route"));
}

TEST_CASE_FIXTURE(PoolTest, "a preview marks as unknown only what will change") {
  const Stored stored = created();
  preview = {
      ChangeKind::rolling, false, true, "It will roll.", {{codes::tightRoom, "shop/db", "one replica"}}};
  Json state = pool->preview(call, stored, inputs()).value();
  CHECK(isUnknown(state["nodes"]));
  CHECK(state["instancePoolId"] == "instances-1");
  CHECK(reporter.infos.at(0) == "It will roll.");
  CHECK(mentions(reporter.warnings.at(0), "shop/db: one replica"));

  preview.poolChanges = true;
  CHECK(isUnknown(pool->preview(call, stored, inputs()).value()["instancePoolId"]));
  preview = {};
  CHECK(pool->preview(call, stored, inputs()).value() == stored.state);

  state = pool->preview(call, stored, inputs({{"version", unknownValue()}})).value();
  CHECK(isUnknown(state["poolId"]));
  CHECK(mentions(reporter.infos.back(), "may be replaced"));
  CHECK(mentions(reporter.infos.back(), "preflight waits for the apply, since version"));
  CHECK(pool->preview(call, stored, inputs({{"size", unknownValue()}})).value()["poolId"] == poolId);
}

TEST_CASE_FIXTURE(PoolTest, "a blocker fails the preview") {
  preview = {ChangeKind::blueGreen, true, true, "", {{codes::localVolume, "shop/db-0", "is tied"}}};
  const auto state = pool->preview(call, created(), inputs());
  REQUIRE(!state);
  CHECK(state.error().message.starts_with(R"(Cannot replace pool "workers")"));
}

TEST_CASE_FIXTURE(PoolTest, "only create adopts, and later calls name the stored pool and account") {
  const Stored stored = created(inputs({{"adopt", "native"}}));
  CHECK(request.poolId == "native");
  CHECK(request.lineage == stored.id);
  CHECK(request.owner == shortHash("urn:workers"));
  CHECK(request.location == Labels{{"clusterId", clusterId}, {"zone", "ch-gva-2"}});
  CHECK(kubeconfig == "minted-kubeconfig");
  CHECK(!mentions(stored.state.dump(), kubeconfig));

  const Outcome outcome = pool->update(call, stored, inputs({{"adopt", "native"}, {"onDelete", "force"}}));
  CHECK(calls == 2);
  CHECK(request.poolId == poolId);
  CHECK(backend.lastAccount == "account-1");
  CHECK(outcome.stored.value().id == stored.id);
}

TEST_CASE_FIXTURE(PoolTest, "a failure keeps the inputs that were last applied") {
  const Stored stored = created();
  error = Error{ErrorKind::blocked, "a budget"};
  report->lastRollout = "Blocked.";
  const Outcome failed = pool->update(call, stored, inputs({{"version", "v1.35"}}));
  CHECK(failed.error);
  CHECK(failed.stored.value().state["version"] == "v1.34");
  CHECK(failed.stored.value().state["lastRollout"] == "Blocked.");
  CHECK(pool->create(call, inputs()).stored);
  report.reset();
  CHECK(!pool->create(call, inputs()).stored);
  CHECK(!pool->update(call, stored, inputs()).stored);
}

TEST_CASE_FIXTURE(PoolTest,
                  "a refresh shows drift, the next update fixes it, and previous stays as applied") {
  const Json program = inputs(
      json(R"({"labels": {"team": "shop"}, "exoscale": {"kubeletImageGcs": [{"highThreshold": 90}]}})"));
  const Stored stored = created(program);
  const PoolSpec applied = request.spec;
  CHECK(!refreshed(stored).inputs);

  report->pool.size = 5;
  report->pool.machines.taints = {{"a", "b", "NoSchedule"}};
  report->drift = {{Part::size},
                   {Part::taints},
                   {Part::origin},
                   {Part::label, "team", "shop", std::nullopt},
                   {Part::field, "/diskSize", std::nullopt, "10"},
                   {Part::field, "/kubeletImageGc", R"({"highThreshold":90})", std::nullopt}};
  const Reading reading = refreshed(refreshed(stored).stored);
  CHECK(reading.stored.state["exoscale"]["diskSize"] == 10);
  CHECK(
      changes(reading.stored, program) ==
      R"(exoscale.diskSize exoscale.kubeletImageGcs labels.team size taints triggers["safenodepool/found"])");
  CHECK(changes(reading.stored, refreshed(stored).inputs.value()) == "");

  CHECK(pool->update(call, reading.stored, program).stored.value().state == stored.state);
  CHECK(request.previous.value().machines == applied.machines);
  CHECK(request.previous.value().size == 3);
  report->drift.clear();
  CHECK(refreshed(reading.stored).stored.state == stored.state);
}

TEST_CASE_FIXTURE(PoolTest, "a refresh is not misled by an autoscaler, a silent cluster or a rollout") {
  const Stored stored = created(inputs({{"maxSize", 6}}));
  report->pool.size = 5;
  report->drift = {{Part::size}};
  report->nodes.clear();
  report->kubeletVersion.reset();
  CHECK(refreshed(stored).stored.state == stored.state);
  report->pool.size = 7;
  CHECK(refreshed(stored).stored.state["size"] == 7);
  report->unfinished = true;
  CHECK(refreshed(stored).stored.state == stored.state);
  CHECK(refreshed(stored).unfinished != "");
  report.reset();
  CHECK(!pool->read(call, stored).value());
}

TEST_CASE_FIXTURE(PoolTest, "an import gives inputs that describe the pool") {
  const Json program = inputs(json(R"({"version": null, "labels": {"a": "b"},
      "taints": [{"key": "a", "value": "b", "effect": "NoExecute"}],
      "exoscale": {"diskSize": 80, "description": "web", "kubeletImageGc": {"minAge": "5m"}}})"));
  created(program);
  report->pool.machines = request.spec.machines;
  report->pool.liveFields = request.spec.liveFields;
  const Stored target{fmt::format("{}/{}@ch-gva-2", clusterId, poolId), Json::object()};
  const Reading reading = refreshed(target);
  CHECK(request.lineage == "");
  CHECK(request.poolId == poolId);
  CHECK(reading.stored.id.size() == 16);
  CHECK(pool->check(call, reading.inputs.value()).problems.empty());
  CHECK(changes(reading.stored, reading.inputs.value()) == "");
  CHECK(changes(reading.stored, program) == "");
  report->pool.marks.lineage = "earlier";
  CHECK(refreshed(target).stored.id == "earlier");
  CHECK(mentions(pool->read(call, {"nonsense", Json::object()}).error().message,
                 "<cluster id>/<pool id>@<zone>"));
}

TEST_CASE_FIXTURE(PoolTest, "a delete knows when it is the first half of a replacement") {
  const Stored stored = created();
  const auto replacement = [&] { return pool->remove(call, stored) && deletion.replacement; };
  CHECK(!replacement());
  pool->check(call, inputs(block("clusterId", otherClusterId)));
  CHECK(!replacement());
  pool->check(call, inputs());
  CHECK(replacement());
  error = Error{ErrorKind::unhealthy, "no node joined"};
  pool->create(call, inputs());
  CHECK(replacement());
}

TEST_CASE_FIXTURE(PoolTest, "a delete after a failed create under another name is a replacement too") {
  const Stored stored = created();
  EngineCall renamed = call;
  renamed.address += "-renamed";
  pool->check(renamed, inputs());
  error = Error{ErrorKind::unhealthy, "no node joined"};
  pool->create(renamed, inputs());
  CHECK(pool->remove(call, stored));
  CHECK(deletion.replacement);
}

TEST_CASE_FIXTURE(PoolTest, "a delete is forced by the input or by the variable, and by nothing else") {
  const auto forced = [&](const Json& given) {
    return pool->remove(call, created(given)) && deletion.onDelete == OnDelete::force;
  };
  setenv("SAFENODEPOOL_FORCE_DELETE", "0", 1);
  CHECK(!forced(inputs()));
  CHECK(forced(inputs({{"onDelete", "force"}})));
  setenv("SAFENODEPOOL_FORCE_DELETE", "1", 1);
  CHECK(forced(inputs()));
  unsetenv("SAFENODEPOOL_FORCE_DELETE");
}

TEST_CASE_FIXTURE(PoolTest, "the state of every release opens and diffs to nothing") {
  int samples = 0;
  for (const auto& file : std::filesystem::directory_iterator(FIXTURES_DIR "/state")) {
    if (!file.path().filename().string().starts_with("pool-")) continue;
    const Json sample = Json::parse(std::ifstream(file.path()));
    CHECK(changes({"lineage", sample["state"]}, sample["program"]) == "");
    CHECK(backend.lastAccount == "account-1");
    CHECK(!refreshed({"lineage", sample["state"]}).inputs);
    ++samples;
  }
  CHECK(samples > 0);
}

TEST_CASE_FIXTURE(PoolTest, "a later release's state is refused") {
  Stored stored = created();
  stored.state["__format"] = 2;
  const auto removed = pool->remove(call, stored);
  REQUIRE(!removed);
  CHECK(mentions(removed.error().message, "upgrade the provider"));
  CHECK(calls == 1);
}

}  // namespace
}  // namespace snp::fixture
