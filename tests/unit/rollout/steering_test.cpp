#include "rollout/steering/read_check.h"
#include "running.h"

namespace snp::sim {
namespace {

using Verdict = CheckReading::Verdict;

struct Steered : Running {
  Steered() {
    world.answerRequest = [this](const HttpRequest& request) -> Result<HttpResponse> {
      if (request.method == "POST") hookCalls.push_back(request.body);
      const auto status = answer();
      return status ? Result<HttpResponse>(HttpResponse{*status})
                    : fail(ErrorKind::unavailable, "no endpoint");
    };
  }

  void addCheck(Duration interval = 1s) {
    settings.checks = {
        {.name = "errors", .kind = Check::Kind::http, .interval = interval, .endpoint = monitor}};
  }

  // Open for this long from now, and then closed until tomorrow.
  void openWindowFor(Duration length) {
    settings.window = Window{.start = world.wallNow().time_since_epoch() % 24h / 1s * 1s, .length = length};
  }

  int podsOn(const char* type) const {
    return static_cast<int>(std::ranges::count_if(world.api.pods, [&](const auto& entry) {
      return !entry.second.node.empty() && world.vms.at(entry.second.node).is(type);
    }));
  }

  int cordoned() const {
    return static_cast<int>(
        std::ranges::count_if(world.api.nodes, [](const auto& entry) { return entry.second.unschedulable; }));
  }

  Names machines() const {
    Names ids;
    for (const auto& [id, vm] : world.vms) {
      if (!vm.removedAt) ids.insert(id);
    }
    return ids;
  }

  bool isDegraded() const { return record().conditions.at("Degraded").holds; }

  const Endpoint monitor{.service = ServiceAddress{"monitoring", "monitor:80"}};
  std::function<std::optional<int>()> answer = [] { return 200; };
  std::vector<std::string> hookCalls;
};

TEST_CASE_FIXTURE(Steered, "the surge that a small step leaves is not taken for an autoscaler's") {
  SUBCASE("in the pool") {}
  SUBCASE("into a new pool") {
    cloud.flexible = false;
    cloud.removesChosenMachines = true;
  }
  PoolSpec autoscaled = large;
  autoscaled.maxSize = 9;
  settings.strategy = Strategy::rolling;
  settings.maxSurge = {3};
  settings.steps = {{1}};
  REQUIRE(up(autoscaled));
  CHECK(machines().size() == 3);
}

TEST_CASE_FIXTURE(Steered, "a check that fails on the new nodes rolls back within the first step") {
  SUBCASE("blue-green") {
    settings.strategy = Strategy::blueGreen;
  }
  SUBCASE("rolling") {
    settings.strategy = Strategy::rolling;
  }
  settings.steps = {{1}};
  addCheck();
  int mostOldCordoned = 0;
  answer = [&] {
    mostOldCordoned = std::max(mostOldCordoned, cordoned());
    return podsOn("large") > 0 ? 500 : 200;
  };
  const Names before = machines();
  CHECK(
      says(up(large),
           R"(Rolled back pool "workers": check "errors" got HTTP 500, not 2xx (3 bad readings in a row).)"));
  CHECK(mostOldCordoned == 1);
  CHECK(machines() == before);
  CHECK(isDegraded());
  expectConverged(small);
  CHECK_FALSE(isDegraded());
}

TEST_CASE_FIXTURE(Steered, "fewer bad readings in a row than the limit fail nothing") {
  addCheck();
  int readings = 0;
  answer = [&] { return ++readings % 5 < 2 ? 500 : 200; };
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Steered, "a check that does not pass at first keeps the run from any change") {
  addCheck();
  SUBCASE("bad") {
    answer = [] { return 503; };
  }
  SUBCASE("silent") {
    answer = [] { return std::nullopt; };
  }
  CHECK(says(up(large), "before any change"));
  CHECK(world.pools.size() == 1);
  CHECK(world.pools.front().marks.stage == Stage::finished);
}

TEST_CASE_FIXTURE(Steered, "a check that falls silent stops the run with both pools") {
  addCheck();
  answer = [&] { return oldNodesAreEmpty() ? std::nullopt : std::optional(200); };
  CHECK(says(up(large), "no usable answer for 40s"));
  CHECK(machines().size() == 6);
}

TEST_CASE_FIXTURE(Steered, "no machine goes on a reading from before the soak's end") {
  addCheck(10min);
  settings.checks.front().failureLimit = 1;
  answer = [&] { return oldNodesAreEmpty() ? 500 : 200; };
  CHECK(says(up(large), "Rolled back"));
  expectConverged(small);
}

TEST_CASE_FIXTURE(Steered, "a promoted rollout is checked anew, and can still roll back") {
  addCheck();
  settings.hold = Hold::beforeRemoval;
  REQUIRE(up(large));
  CHECK(held);
  CHECK(oldNodesAreEmpty());
  CHECK(record().log.receipt.extraMachines == 3);
  answer = [] { return 500; };
  request(Request::promote);
  CHECK(says(up(large), "Rolled back"));
  expectConverged(small);
}

TEST_CASE_FIXTURE(Steered, "a promotion does not carry over to another change, or to another hold") {
  settings.steps = {{1}};
  settings.hold = Hold::afterFirstStep;
  REQUIRE(up(large));
  CHECK(cordoned() == 1);
  request(Request::promote);
  PoolSpec next = large;
  SUBCASE("change") {
    next = poolOf(3, "medium");
  }
  SUBCASE("hold") {
    settings.hold = Hold::beforeRemoval;
  }
  CHECK(up(next));
  CHECK(held);
  CHECK(world.vmsOf(world.pools.front().id).front()->is("small"));
}

TEST_CASE_FIXTURE(Steered, "a pause lets moves in flight finish, and starts no other until the promotion") {
  int movedSoonAfter = 0;
  int movedLater = 0;
  when([&] { return anyDetached(); },
       [&] {
         request(Request::pause);
         world.after(20s, [&] { movedSoonAfter = podsOn("large"); });
         world.after(50s, [&] {
           movedLater = podsOn("large");
           CHECK_FALSE(anyDetached());
           request(Request::promote);
         });
       });
  CHECK(up(large));
  CHECK_FALSE(held);
  CHECK(movedLater == movedSoonAfter);
  CHECK(movedLater < 6);
  expectConverged(large);
}

TEST_CASE_FIXTURE(Steered, "an abort rolls back even where a failure would pause") {
  settings.pauseOnFailure = true;
  when([&] { return oldNodesAreEmpty(); }, [&] { request(Request::abort); });
  CHECK(says(up(large), "Rolled back"));
  expectConverged(small);
}

TEST_CASE("an abort at any moment of a double surge stops no pod that is in its Service") {
  for (Duration delay = 0s; delay < 8s; delay += 250ms) {
    Steered it;
    it.populate({{.name = "wide", .replicas = 6, .maxSurge = {2}, .served = true}});
    it.when([&] { return it.anyDetached(); },
            [&] { it.world.after(delay, [&] { it.request(Request::abort); }); });
    CHECK(says(it.up(it.large), "Rolled back"));
    CHECK_MESSAGE(it.witness.stoppedInService == 0, delay.count());
  }
}

TEST_CASE_FIXTURE(Steered, "outside the window no machine is added, and the next run inside it goes on") {
  openWindowFor(1h);
  settings.window->start += 5min;
  CHECK(preview(large)->findings.back().code.name == "window-closed");
  CHECK(up(large));
  CHECK(held);
  CHECK(machines().size() == 3);
  witness.expectClean();
  request(Request::promote);
  CHECK((up(large) && held && !lastRunWrote()));
  world.advance(6min);
  CHECK((up(large) && !held));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Steered, "a window that closes midway holds the rollout, and never its way back") {
  openWindowFor(13s);
  CHECK(up(large));
  CHECK(held);
  CHECK_FALSE(anyDetached());
  CHECK(podsOn("small") > 0);
  CHECK(podsOn("large") > 0);
  CHECK((up(small) && !held));
  expectConverged(small);
}

TEST_CASE_FIXTURE(Steered,
                  "fixing a pool that an adoption left unfinished is no way back, and obeys its hold") {
  world.pools.front().marks.stage = Stage::changing;
  world.pools.front().machines.labels["tier"] = "other";
  PoolSpec declared = small;
  declared.machines.labels["tier"] = "web";
  rememberAsApplied(declared);
  settings.hold = Hold::beforeRemoval;
  CHECK(up(declared));
  CHECK(held);
}

TEST_CASE_FIXTURE(Steered, "each hook runs once for each old node, also across a hold") {
  settings.beforeNode = settings.afterNode = Hook{.endpoint = monitor};
  settings.steps = {{1}};
  settings.hold = Hold::afterFirstStep;
  REQUIRE(up(large));
  const std::string first = cordonedNode();
  CHECK(hookCalls ==
        std::vector{fmt::format(R"({{"hook":"beforeNode","node":"{}","pool":"workers"}})", first),
                    fmt::format(R"({{"hook":"afterNode","node":"{}","pool":"workers"}})", first)});
  request(Request::promote);
  CHECK(up(large));
  CHECK(hookCalls.size() == 6);
}

TEST_CASE_FIXTURE(Steered, "a failed beforeNode keeps its node, and does not stand in the way back") {
  settings.beforeNode = Hook{.endpoint = monitor};
  answer = [] { return 500; };
  CHECK(says(up(large), "the beforeNode hook failed for node"));
  CHECK(cordoned() == 0);
  CHECK(podsOn("large") == 0);
  CHECK(up(small));
  expectConverged(small);
}

TEST_CASE_FIXTURE(Steered, "replaceNodes replaces just that node where the cloud can, and else the pool") {
  size_t survivors = 2;
  SUBCASE("a cloud that can") {
    settings.strategy = Strategy::blueGreen;
  }
  SUBCASE("one that cannot") {
    cloud.flexible = false;
    survivors = 0;
  }
  const Names before = machines();
  PoolSpec wanted = small;
  wanted.expiry.names = {anyNode(), "long-gone"};
  CHECK(preview(wanted)->summary.find(anyNode() + " is in replaceNodes") != std::string::npos);
  CHECK(up(wanted));
  CHECK(std::ranges::count_if(machines(), [&](const auto& id) { return before.contains(id); }) == survivors);
  expectConverged(wanted);
}

TEST_CASE_FIXTURE(Steered, "maxNodeAge does not chase the replacements that age during its run") {
  PoolSpec wanted = small;
  wanted.expiry.maxAge = 5s;
  CHECK(up(wanted));
  CHECK(world.vms.size() == 6);
  expectConverged(small);
}

TEST_CASE_FIXTURE(Steered,
                  "a dead node is replaced without its pods' grace periods, beside another dead one") {
  App slow{"slow", AppKind::deployment, 6};
  slow.spec.gracePeriod = 20min;
  populate({slow});
  const auto vms = world.vmsOf(world.pools.front().id);
  PoolSpec wanted = small;
  wanted.expiry.names = {vms[0]->id};
  for (const Vm* vm : {vms[0], vms[1]}) world.vms.at(vm->id).diedAt = world.now - nodeGracePeriod;
  // A member on a node that has only just gone down would get time to come back.
  world.advance(2min);
  witness.takeStock();
  const Duration start = world.now;
  const auto result = up(wanted);
  CHECK_MESSAGE(result, (result ? "" : result.error().message));
  CHECK(world.now - start < 1min);
}

TEST_CASE_FIXTURE(Steered, "the log has each workload that ran short, and none that surged") {
  populate({{"lone", AppKind::statefulSet, 1}});
  settings.overrides = {{.workload = "lone", .allowGap = true}};
  REQUIRE(up(large));
  const auto shortfalls = record().log.shortfalls;
  REQUIRE(shortfalls.size() == 2);
  CHECK(shortfalls.at("shop/lone").fewestReady == 0);
  CHECK(shortfalls.at("shop/lone").length >= 2s);
  CHECK(shortfalls.at("shop/db").fewestReady == 2);
  CHECK(shortfalls.at("shop/db").pods == 3);
}

TEST_CASE("only numbers within the bounds pass a query") {
  const auto judge = [](const std::string& type, const std::string& result) {
    const std::string body =
        fmt::format(R"({{"status":"success","data":{{"resultType":"{}","result":{}}}}})", type, result);
    return judgeQueryReply({.min = 0, .max = 0.05}, {200, {}, body});
  };
  const auto series = [&](const char* first, const char* second) {
    return judge("vector", fmt::format(R"([{{"value":[1,"{}"]}},{{"value":[1,"{}"]}}])", first, second));
  };
  CHECK(series("0", "0.05").verdict == Verdict::good);
  CHECK(series("0", "0.3").text == "read 0.3, above its max of 0.05");
  CHECK(series("-1", "0").text == "read -1, below its min of 0");
  CHECK(series("+Inf", "NaN").verdict == Verdict::bad);
  CHECK(series("0", "NaN").verdict == Verdict::none);
  CHECK(judge("scalar", R"([1,"0.01"])").verdict == Verdict::good);
  CHECK(judge("vector", "[]").text == "got no data");
  CHECK(judge("vector", R"([{"histogram":[]}])").verdict == Verdict::none);
  CHECK(judge("matrix", "[]").verdict == Verdict::none);
  CHECK(judgeQueryReply({.max = 1}, {200, {}, "<html>Sign in</html>"}).verdict == Verdict::none);
}

}  // namespace
}  // namespace snp::sim
