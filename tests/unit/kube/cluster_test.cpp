#include "kube/scripted_server.h"

namespace snp {
namespace {

using Answer = EvictionAnswer::Kind;

constexpr const char* listPods = "GET /api/v1/pods";
constexpr const char* watchPods = "WATCH /api/v1/pods";
constexpr const char* getPod = "GET /api/v1/namespaces/shop/pods/a";
constexpr const char* patchPod = "PATCH /api/v1/namespaces/shop/pods/a";
constexpr const char* evictPod = "POST /api/v1/namespaces/shop/pods/a/eviction";

std::string pod(const std::string& name, int version, const std::string& uid = "u1") {
  return fmt::format(R"({{"metadata":{{"namespace":"shop","name":"{}","uid":"{}","resourceVersion":"{}"}}}})",
                     name, uid, version);
}

std::string event(const std::string& type, const std::string& object) {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, object);
}

struct Loaded : ScriptedWorld {
  Loaded() {
    server->on(listPods, list(9, pod("a", 5)));
    REQUIRE(load());
  }

  Result<> load() { return cluster.load(Cluster::Scope::everything); }
  const Table<Pod>& pods() const { return cluster.snapshot().pods; }

  // Ends the present watch of pods in this way, and applies what it has brought.
  Result<> watchBrings(HttpOutcome outcome) {
    REQUIRE(cluster.follow());
    server->on(watchPods, std::move(outcome));
    server->awaitRequests(watchPods, ++watches);
    return cluster.awaitChange(0s);
  }

  ApiCluster cluster{connect(), {.firstPause = 0s, .longestPause = 0s}};
  PodName a{"shop", "a", "u1"};
  size_t watches = 1;
};

TEST_CASE_FIXTURE(Loaded, "a list goes on past an empty page, and starts over when its token expires") {
  server->on(listPods, list(10, pod("stale", 1), "t1"));
  server->on(listPods, status(410, "Expired"));
  server->on(listPods, list(11, "", "t/2"));
  server->on(listPods, list(11, pod("b", 2)));
  REQUIRE(load());
  CHECK(pods().size() == 1);
  CHECK(pods().contains("shop/b"));
  CHECK(server->seen(listPods).back().url.ends_with("?continue=t%2F2&limit=500"));
}

TEST_CASE_FIXTURE(Loaded, "a page that is cut short fails its list, though the next has been asked for") {
  HttpResponse cutShort = list(10, pod("b", 1) + "," + pod("c", 2), "t1");
  cutShort.body.resize(cutShort.body.size() - 10);
  server->on(listPods, cutShort);
  server->on(listPods, list(10, pod("d", 3)));
  CHECK_FALSE(load());
  CHECK(pods().size() == 1);
  CHECK(pods().contains("shop/a"));
}

TEST_CASE_FIXTURE(Loaded, "every page is read, also if its token comes after its items") {
  constexpr int pages = 20;
  for (int page = 1; page <= pages; ++page) {
    const std::string item = pod(std::to_string(page), 1);
    const std::string token = page < pages ? std::to_string(page) : "";
    const std::string tokenLast =
        fmt::format(R"({{"items":[{}],"kind":"List","metadata":{{"continue":"{}","resourceVersion":"10"}}}})",
                    item, token);
    server->on(listPods, page % 5 == 0 ? reply(tokenLast) : list(10, item, token));
  }
  REQUIRE(load());
  CHECK(pods().size() == pages);
}

TEST_CASE_FIXTURE(Loaded, "no failure is read as an empty list") {
  for (const auto& bad :
       {reply("{}"), reply("<html>"), reply(R"({"kind":"PodList","items":[)"), list(10, "7"),
        reply("nginx", 404), status(404, "NotFound"), status(401, "Unauthorized"), reply("", 302)}) {
    server->on(listPods, bad);
    const auto loaded = load();
    REQUIRE_FALSE(loaded);
    CHECK(loaded.error().kind != ErrorKind::notFound);
    CHECK(pods().size() == 1);
  }
}

TEST_CASE_FIXTURE(Loaded, "forbidden kinds are named together") {
  server->on(listPods, status(403, "Forbidden"));
  server->on("GET /api/v1/resourcequotas", status(403, "Forbidden"));
  const std::string message = load().error().message;
  CHECK(has(message, "may not list pods, resourcequotas."));
}

TEST_CASE_FIXTURE(Loaded, "a watch resumes from its last event or bookmark") {
  REQUIRE(watchBrings(
      reply(event("ADDED", pod("b", 10)) + event("DELETED", pod("a", 11)) + event("BOOKMARK", pod("", 30)))));
  CHECK(pods().size() == 1);
  CHECK(pods().contains("shop/b"));
  CHECK(cluster.current());
  CHECK(has(server->seen(watchPods).back().url, "resourceVersion=30&timeoutSeconds=20"));
  CHECK(server->seen(watchPods).back().timeout == 25s);
}

TEST_CASE_FIXTURE(Loaded, "after a 410 in either form, a new list shows what was deleted") {
  server->on(listPods, list(40, pod("b", 35)));
  SUBCASE("as a reply") {
    REQUIRE(watchBrings(status(410, "Expired")));
  }
  SUBCASE("as an event") {
    REQUIRE(watchBrings(reply(event("ERROR", status(410, "Expired").body))));
  }
  CHECK_FALSE(pods().contains("shop/a"));
  CHECK(pods().contains("shop/b"));
  CHECK(cluster.current());
}

TEST_CASE_FIXTURE(Loaded,
                  "a webhook that is down denies a pod's deletion, and a server that is down does not") {
  const auto deletionWhen = [&](const std::string& message) {
    for (int tries = 0; tries < 1000; ++tries)
      server->on("DELETE /api/v1/namespaces/shop/pods/a", status(500, "InternalError", message));
    return cluster.deletePod(a, Look::ofAnyAge());
  };
  SUBCASE("the webhook") {
    CHECK(failedWith(deletionWhen("failed calling webhook policy.example"), ErrorKind::denied));
  }
  SUBCASE("the server") {
    CHECK(failedWith(deletionWhen("etcdserver: request timed out"), ErrorKind::unavailable));
  }
}

TEST_CASE_FIXTURE(Loaded, "a stalled watch makes the snapshot stale, and in the end is an error") {
  REQUIRE(watchBrings(lostReply()));
  CHECK_FALSE(cluster.current());
  CHECK(pods().size() == 1);
  clock.sleep(5min);
  CHECK(failedWith(cluster.awaitChange(0s), ErrorKind::unavailable));
  REQUIRE(watchBrings(reply(event("MODIFIED", pod("a", 12)))));
  CHECK(cluster.current());
}

TEST_CASE_FIXTURE(Loaded, "late news does not undo a write or a fresh list") {
  SUBCASE("a write") {
    server->on(patchPod, reply(pod("a", 100)));
    REQUIRE(cluster.patchPod({a}, Look::ofAnyAge()));
  }
  SUBCASE("a list") {
    REQUIRE(cluster.follow());
    server->on(listPods, list(100, pod("a", 100)));
    REQUIRE(load());
  }
  REQUIRE(watchBrings(reply(event("MODIFIED", pod("a", 20)))));
  CHECK(pods().at("shop/a").resourceVersion == "100");
  server->on(listPods, list(30, pod("a", 20)));
  REQUIRE(watchBrings(status(410, "Expired")));
  CHECK(pods().at("shop/a").resourceVersion == "100");
  REQUIRE(watchBrings(reply(event("MODIFIED", pod("a", 101)))));
  CHECK(pods().at("shop/a").resourceVersion == "101");
}

TEST_CASE_FIXTURE(Loaded, "an evicted pod stays terminating, and its successor is not") {
  server->on(evictPod, status(201, ""));
  CHECK(cluster.evict(a, "", Look::ofAnyAge()).value().kind == Answer::started);
  CHECK(has(server->seen(evictPod).at(0).body, R"("preconditions":{"uid":"u1"})"));
  REQUIRE(watchBrings(reply(event("MODIFIED", pod("a", 20)))));
  CHECK(pods().at("shop/a").terminating());
  REQUIRE(watchBrings(reply(event("ADDED", pod("a", 22, "u2")))));
  CHECK_FALSE(pods().at("shop/a").terminating());
}

TEST_CASE_FIXTURE(Loaded, "an eviction at a version spares a pod that has changed, unless it is going") {
  server->on(evictPod, status(409, "Conflict"));
  server->on(getPod, reply(pod("a", 20)));
  CHECK(cluster.evict(a, "5", Look::ofAnyAge()).value().kind == Answer::changed);
  CHECK(has(server->seen(evictPod).at(0).body, R"("preconditions":{"resourceVersion":"5","uid":"u1"})"));
  CHECK(pods().at("shop/a").resourceVersion == "20");

  server->on(evictPod, status(409, "Conflict"));
  server->on(getPod, reply(R"({"metadata":{"namespace":"shop","name":"a","uid":"u1","resourceVersion":"21",
                                           "deletionTimestamp":"2026-01-01T00:00:00Z"}})"));
  CHECK(cluster.evict(a, "20", Look::ofAnyAge()).value().kind == Answer::started);
}

TEST_CASE_FIXTURE(
    Loaded, "a placeholder that collides with an old one as that goes is no error, and is not in place") {
  server->on("POST /api/v1/namespaces/kube-system/pods", status(409, "AlreadyExists"));
  server->on("GET /api/v1/namespaces/kube-system/pods/placeholder", status(404, "NotFound"));
  CHECK(cluster.createPlaceholder({.name = "placeholder"}));
  CHECK_FALSE(pods().contains("kube-system/placeholder"));
}

TEST_CASE_FIXTURE(Loaded, "each of many writes made side by side shows in the snapshot") {
  constexpr size_t count = 64;
  const auto nameOf = [](size_t index) { return fmt::format("p{}", index); };
  for (size_t index = 0; index < count; ++index)
    server->on("PATCH /api/v1/namespaces/shop/pods/" + nameOf(index), reply(pod(nameOf(index), 20)));
  cluster.writeSideBySide(count, 32, [&](size_t index) {
    return cluster.patchPod({{"shop", nameOf(index), "u1"}}, Look::ofAnyAge()).has_value();
  });
  CHECK(pods().size() == count + 1);
}

TEST_CASE_FIXTURE(Loaded, "no write to a pod is sent on a look that has grown old") {
  REQUIRE(cluster.follow());
  const Look look = Look::at(cluster, clock, 0s).value().value_or(Look::ofAnyAge());
  clock.sleep(3s);
  CHECK(failedWith(cluster.patchPod({a}, look), ErrorKind::stale));
  CHECK(failedWith(cluster.patchReadiness({a}, look), ErrorKind::stale));
  CHECK(failedWith(cluster.evict(a, "", look), ErrorKind::stale));
  CHECK(failedWith(cluster.deletePod(a, look), ErrorKind::stale));
  CHECK(server->seen(patchPod).empty());
  CHECK(server->seen(evictPod).empty());
}

TEST_CASE_FIXTURE(Loaded, "an eviction that failed is not tried again once its look has grown old") {
  REQUIRE(cluster.follow());
  HttpResponse later = status(503, "ServiceUnavailable");
  later.headers["retry-after"] = "5";
  server->on(evictPod, later);
  server->on(evictPod, reply("{}", 201));
  const Look look = Look::at(cluster, clock, 0s).value().value_or(Look::ofAnyAge());
  CHECK_FALSE(cluster.evict(a, "", look));
  CHECK(server->seen(evictPod).size() == 1);
}

TEST_CASE_FIXTURE(Loaded, "a pod that is gone is not revived") {
  server->on(patchPod, status(404, "NotFound"));
  server->on(getPod, status(404, "NotFound"));
  CHECK(failedWith(cluster.patchPod({a}, Look::ofAnyAge()), ErrorKind::notFound));
  REQUIRE(watchBrings(reply(event("MODIFIED", pod("a", 20)))));
  CHECK(pods().empty());
}

TEST_CASE_FIXTURE(Loaded, "a proxy's 404 does not mean that a pod is gone") {
  server->on(evictPod, reply("no route", 404));
  server->on(getPod, reply("no route", 404));
  CHECK(failedWith(cluster.evict(a, "", Look::ofAnyAge()), ErrorKind::unavailable));
  CHECK(pods().at("shop/a").uid == "u1");
}

TEST_CASE_FIXTURE(Loaded, "a budget's or a webhook's refusal takes one try and no sleep") {
  auto stale = status(429, "TooManyRequests", "No.",
                      R"({"causes":[{"reason":"DisruptionBudget","message":"web needs 3"}]})");
  stale.headers["retry-after"] = "10";
  const std::string denial = R"(admission webhook \"x\" denied the request: soon)";
  const std::vector<std::pair<HttpResponse, Answer>> cases{
      {stale, Answer::budget},
      {status(403, "Forbidden", "map too big", R"({"kind":"poddisruptionbudget"})"), Answer::budget},
      {status(500, "", "This pod has more than one PodDisruptionBudget"), Answer::twoBudgets},
      {status(404, "NotFound", denial), Answer::later},
      {status(429, "", denial), Answer::later},
      {status(500, "InternalError", "failed calling webhook"), Answer::later},
      {status(403, "Forbidden", "", R"({"causes":[{"reason":"NamespaceTerminating"}]})"), Answer::later}};
  for (const auto& [response, expected] : cases) {
    server->on(evictPod, response);
    CHECK(cluster.evict(a, "", Look::ofAnyAge()).value().kind == expected);
  }
  CHECK(server->seen(evictPod).size() == cases.size());
  CHECK(clock.now() == Instant());
  CHECK_FALSE(pods().at("shop/a").terminating());
  server->on(evictPod, status(403, "Forbidden"));
  CHECK(has(cluster.evict(a, "", Look::ofAnyAge()).error().message, "create pods/a/eviction in shop"));
}

TEST_CASE_FIXTURE(Loaded,
                  "an eviction is repeated after overload or a lost reply, but never at a successor") {
  server->on(evictPod, reply("Too many requests", 429));
  server->on(evictPod, reply("", 503));
  server->on(evictPod, lostReply());
  for (const char* uid : {"u1", "u1", "u2", "u2"}) server->on(getPod, reply(pod("a", 20, uid)));
  CHECK(cluster.evict(a, "", Look::ofAnyAge()).value().kind == Answer::gone);
  CHECK(server->seen(evictPod).size() == 3);
  CHECK(pods().at("shop/a").uid == "u2");
}

TEST_CASE_FIXTURE(Loaded, "a node patch keeps other taints whole, and a conflict shows the present node") {
  const auto node = [](int version) {
    return reply(
        fmt::format(R"({{"metadata":{{"name":"n","uid":"n1","resourceVersion":"{}"}},"spec":{{"taints":[
        {{"key":"theirs","effect":"NoExecute","timeAdded":"then"}},{{"key":"old","effect":"NoSchedule"}}]}}}})",
                    version));
  };
  server->on("GET /api/v1/nodes/n", node(7));
  server->on("PATCH /api/v1/nodes/n", status(409, "Conflict"));
  server->on("GET /api/v1/nodes/n", node(8));
  CHECK(failedWith(cluster.patchNode({.name = "n", .resourceVersion = "7", .removeTaints = {"old"}}),
                   ErrorKind::conflict));
  CHECK(
      server->seen("PATCH /api/v1/nodes/n").at(0).body ==
      R"({"metadata":{"resourceVersion":"7"},"spec":{"taints":[{"effect":"NoExecute","key":"theirs","timeAdded":"then"}]}})");
  CHECK(cluster.snapshot().nodes.at("n").resourceVersion == "8");
}

TEST_CASE_FIXTURE(Loaded, "a Lease call gives up within seconds") {
  for (int i = 0; i < 100; ++i)
    server->on("GET /apis/coordination.k8s.io/v1/namespaces/kube-system/leases/l", lostReply());
  CHECK(failedWith(cluster.readLease("l"), ErrorKind::unavailable));
  CHECK(clock.now() <= Instant(3s));
}

}  // namespace
}  // namespace snp
