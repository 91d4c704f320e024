#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "cloud/exoscale/backend.h"
#include "cloud/exoscale/nodepool.h"
#include "cloud/exoscale/sks.h"
#include "fake_clock.h"
#include "forced.h"

namespace snp::exoscale {
namespace {

Json json(std::string_view text) {
  return parseJson(text).value();
}

bool has(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

HttpResponse reply(std::string body, int status = 200) {
  return {status, {}, std::move(body)};
}

HttpOutcome lost() {
  return tl::unexpected(HttpFailure{});
}

HttpOutcome done() {
  return reply(R"({"id":"op","state":"success","reference":{"id":"new"}})");
}

struct Script : HttpTransport {
  explicit Script(std::function<HttpOutcome(const HttpRequest&)> answer) : answer(std::move(answer)) {}
  HttpOutcome send(const HttpRequest& request) override { return answer(request); }
  HttpOutcome stream(const HttpRequest&, const ChunkSink&, const Cancellation&) override { return lost(); }
  void setClientCertificate(std::string, Secret) override {}

  std::function<HttpOutcome(const HttpRequest&)> answer;
};

struct Zone {
  HttpOutcome answer(const HttpRequest& request) {
    if (!has(request.headers.at("Authorization"), "credential=" + validKey)) {
      return reply(R"({"message":"Invalid key or request signature"})", 403);
    }
    if (request.method != "GET") {
      writes.push_back(request.body);
      return onWrite();
    }
    beforeRead();
    const std::string path = Url::parse(request.url).value().path.substr(3);
    if (gets.contains(path)) return gets[path];
    if (path == "/sks-cluster/c") return reply(jsonText(cluster));
    return reply(R"({"message":"not found"})", 404);
  }

  Sks connect(const std::string& recorded = "") {
    auto script = std::make_unique<Script>([this](const HttpRequest& request) { return answer(request); });
    return {
        std::make_unique<Api>(
            std::move(script), "http://127.0.0.1/v2", credentials, [this] { return credentials; }, context),
        {"ch-gva-2", "c", recorded}};
  }

  Json& nodepool() { return cluster["nodepools"][0]; }
  Pool pool() { return connect().pools().value().at(0); }

  void addCreatedPool() {
    Json made = json(writes.at(0));
    made["id"] = "new";
    made["state"] = "running";
    cluster["nodepools"].push_back(made);
  }

  FakeClock clock;
  Cancellation cancellation;
  RecordingReporter reporter;
  Context context{clock, cancellation, reporter};
  Credentials credentials{"k1", Secret("s"), "EXOSCALE_API_KEY"};
  std::string validKey = "k1";
  Json cluster = json(R"({"id":"c","default-security-group-id":"sg0","nodepools":[
    {"id":"old","name":"web","state":"running","size":2,"disk-size":50,"instance-prefix":"pool",
     "instance-type":{"id":"t1"},"instance-pool":{"id":"ip"},"security-groups":[{"id":"sg0"}],
     "kubelet-max-pods":60,"kubelet-image-gc":{"high-threshold":85,"low-threshold":80,"min-age":"2m0s"},
     "labels":{"stamp":"x","safenodepool/pool":"web","safenodepool/lineage":"l"}}]})");
  std::map<std::string, HttpResponse> gets = {
      {"/organization", reply(R"({"id":"org1"})")},
      {"/sks-cluster", reply(R"({"sks-clusters":[]})")},
      {"/instance", reply(R"({"instances":[{"id":"m1","instance-type":{"id":"t1"}}]})")},
      {"/instance/m1", reply(R"({"id":"m1","disk-size":50})")},
      {"/instance-type", reply(R"({"instance-types":[{"id":"t1","family":"standard","size":"medium"},
        {"id":"t2","family":"gpua30","size":"small"},{"id":"t3","family":"cpu","size":"huge","authorized":false}]})")}};
  std::function<HttpOutcome()> onWrite = done;
  std::function<void()> beforeRead = [] {};
  std::vector<std::string> writes;
  PoolSpec spec{.name = "web",
                .logicalName = "web",
                .size = 2,
                .machines = {.fields = {{"/instanceType", R"("standard.medium")"}}}};
  PoolMarks marks{"l"};
};

TEST_CASE("signatures match those of the vendor's signer") {
  const Credentials credentials{"KEY", Secret("secret")};
  const WallTime expires(1'800'000'000s);
  CHECK(authorization(credentials, "/v2",
                      {"", "/instance", "GET", "", {{"manager-type", "instance-pool"}, {"manager-id", "p1"}}},
                      expires) ==
        "EXO2-HMAC-SHA256 credential=KEY,signed-query-args=manager-id;manager-type,expires=1800000000,"
        "signature=HuWm4oR2nn7DA1pczd6oH7YJ2FIzKMC3OxiaV5WeTsU=");
  CHECK(authorization(credentials, "/v2", {"", "/sks-cluster/c1/nodepool/n1:scale", "PUT", R"({"size":4})"},
                      expires) ==
        "EXO2-HMAC-SHA256 "
        "credential=KEY,expires=1800000000,signature=QQoRuIJu2rQxaq2gzBXzBtcb8jbtr5mhAJq6s+vntKE=");
}

TEST_CASE_FIXTURE(Zone, "spelled-out defaults and the cloud's own group are no difference") {
  CHECK(fieldsOfBlock(json(R"({"instanceType":"Medium","diskSize":50.0,"instancePrefix":"pool","ipv6":false,
    "securityGroupIds":[],"kubeletImageGcs":[{"highThreshold":85,"minAge":"120s"}]})"))
            .fields == spec.machines.fields);
  CHECK(pool().machines.fields == spec.machines.fields);
  CHECK(pool().machines.labels == Labels{{"stamp", "x"}});
  CHECK(connect().machines(pool()).value().at(0).fields ==
        Fields{{"/diskSize", ""}, {"/instanceType", R"("standard.medium")"}});
}

TEST_CASE_FIXTURE(Zone, "a pool with every field set is observed as it was declared") {
  const auto fields = fieldsOfBlock(json(R"({"instanceType":"GPUa30.small","diskSize":99,"instancePrefix":"p",
    "description":"d","ipv6":true,"storageLvm":true,"securityGroupIds":["B","a","a"],"antiAffinityGroupIds":["g"],
    "privateNetworkIds":["n"],"deployTargetId":"t","nvidiaMigProfile":"1g.6gb","kubeletImageGc":{"minAge":"1h"}})"));
  REQUIRE(fields.fields.size() == 11);
  spec.machines = {{{"a", "b"}}, {{"k", "v", "NoSchedule"}}, fields.fields};
  spec.liveFields = fields.liveFields;
  onWrite = [&] { return addCreatedPool(), done(); };
  const Pool made = connect().createPool(spec, marks).value();
  CHECK(made.machines == spec.machines);
  CHECK(made.liveFields == Fields{{"/description", R"("d")"}});
  CHECK(made.marks == marks);
}

TEST_CASE_FIXTURE(Zone, "a create whose reply is lost makes one pool, even if it shows late") {
  onWrite = lost;
  beforeRead = [&] {
    if (clock.elapsed > 12s && cluster["nodepools"].size() == 1) addCreatedPool();
  };
  CHECK(connect().createPool(spec, marks).value().id == "new");
  CHECK(writes.size() == 1);
}

TEST_CASE_FIXTURE(Zone, "a create that never shows is sent again, but not for ever") {
  onWrite = lost;
  CHECK(failedWith(connect().createPool(spec, marks), ErrorKind::unavailable));
  CHECK(writes.size() > 2);
  CHECK(clock.elapsed < 3min);
}

TEST_CASE_FIXTURE(Zone, "an eviction whose reply is lost is not repeated while the machine lingers") {
  onWrite = [&] { return nodepool()["size"] = 1, lost(); };
  beforeRead = [&] {
    if (clock.elapsed > 1min) gets["/instance"] = reply(R"({"instances":[]})");
  };
  CHECK(connect().removeMachines(forced(pool(), Names{"m1", "stranger"})).has_value());
  CHECK(writes == std::vector<std::string>{R"({"instances":["m1"]})"});
}

TEST_CASE_FIXTURE(Zone, "a scale whose reply is lost is sent once, and none lowers the size") {
  onWrite = [&] { return nodepool()["size"] = 5, lost(); };
  CHECK(connect().growPool(pool(), 4).has_value());
  CHECK(connect().growPool(pool(), 3).has_value());
  CHECK(writes.size() == 1);
}

TEST_CASE_FIXTURE(Zone, "a delete whose reply is lost returns when the pool is gone") {
  onWrite = [&] { return nodepool()["state"] = "deleting", lost(); };
  beforeRead = [&] {
    if (clock.elapsed > 5s) cluster["nodepools"].clear();
  };
  CHECK(connect().deletePool(forced(pool())).has_value());
  CHECK(clock.elapsed > 5s);
  CHECK(writes.size() == 1);
}

TEST_CASE_FIXTURE(Zone, "a 404 for a delete does not pass for success while the pool is listed") {
  onWrite = [] { return reply(R"({"message":"not found"})", 404); };
  CHECK(failedWith(connect().deletePool(forced(pool())), ErrorKind::invalid));
}

TEST_CASE_FIXTURE(Zone, "a removal is tried once, and never waits for its turn") {
  auto expected = RemovalAnswer::Kind::busy;
  size_t requests = 1;
  SUBCASE("the pool reads busy") {
    nodepool()["state"] = "scaling", requests = 0;
  }
  SUBCASE("the request meets a busy pool") {
    onWrite = [] { return reply(R"({"message":"The nodepool is already being updated."})", 400); };
  }
  SUBCASE("429") {
    onWrite = [] { return reply("{}", 429); };
  }
  SUBCASE("503") {
    onWrite = [] { return reply("{}", 503); }, expected = RemovalAnswer::Kind::unclear;
  }
  CHECK(connect().deletePool(forced(pool())).value().kind == expected);
  CHECK(connect().removeMachines(forced(pool(), Names{"m1"})).value().kind == expected);
  CHECK(writes.size() == 2 * requests);
}

TEST_CASE_FIXTURE(Zone, "a pool that has grown since its clearance is not deleted") {
  const Clearance clearance = clearedAsEmpty(pool());
  nodepool()["size"] = 9;
  CHECK(connect().deletePool(clearance).value().reason == "the pool has grown");
  CHECK(writes.empty());
}

TEST_CASE_FIXTURE(Zone, "no retry of a write follows a lost Lease") {
  onWrite = [&] {
    context.writeGuard->refuseFromNowOn({ErrorKind::blocked, "the Lease was taken."});
    return reply("{}", 429);
  };
  CHECK(connect().growPool(pool(), 9).error().message ==
        R"(did not grow pool "web", since the Lease was taken.)");
  CHECK(failedWith(connect().deletePool(forced(pool())), ErrorKind::blocked));
  CHECK(writes.size() == 1);
}

TEST_CASE_FIXTURE(Zone, "a busy pool is waited for, and a failed operation gives its reason") {
  onWrite = [&] {
    return writes.size() < 3 ? reply(R"({"message":"The nodepool is already being updated."})", 400)
                             : reply(R"({"id":"op","state":"pending"})");
  };
  gets["/operation/op"] = reply(R"({"id":"op","state":"failure","reason":"fault","message":"no capacity"})");
  CHECK(connect().growPool(pool(), 3).error().message ==
        "could not grow pool \"web\": Exoscale's operation op failed: no capacity (fault)");
  CHECK(clock.elapsed == 300ms);
  nodepool()["state"] = "scaling";
  cancellation.request();
  CHECK(failedWith(connect().growPool(pool(), 3), ErrorKind::cancelled));
  CHECK(writes.size() == 3);
}

TEST_CASE_FIXTURE(Zone, "an update keeps what the cloud stamped on") {
  const Pool present = pool();
  Pool wanted = present;
  CHECK(connect().updatePool(present, wanted).has_value());
  CHECK(writes.empty());
  wanted.marks.stage = Stage::rolling;
  wanted.machines.fields["/securityGroupIds"] = R"(["sg1"])";
  nodepool()["labels"]["late"] = "y";
  CHECK(connect().updatePool(present, wanted).has_value());
  for (const char* part : {R"("stamp":"x")", R"("late":"y")", R"("safenodepool/stage":"rolling")",
                           R"("kubelet-max-pods":60)", R"([{"id":"sg0"},{"id":"sg1"}])"}) {
    CHECK(has(writes.at(0), part));
  }
}

TEST_CASE_FIXTURE(Zone, "a cluster is gone only for the account that it was in") {
  const auto gone = [&](const std::string& recorded) {
    const auto pools = connect(recorded).pools();
    CHECK(has(pools.error().message, "EXOSCALE_API_KEY"));
    return failedWith(pools, ErrorKind::notFound);
  };
  gets["/sks-cluster/c"] = reply(R"({"message":"not found"})", 404);
  const std::string account = connect().account().value();
  CHECK(gone(account));
  CHECK(!gone("account:org2"));
  CHECK(!gone(""));
  credentials.configured = true;
  CHECK(gone(""));
  CHECK(!gone("account:org2"));

  gets["/organization"] = reply(R"({"message":"Forbidden by role policy"})", 403);
  CHECK(gone(account));
  credentials.configured = false;
  CHECK(!gone(account));
  const std::string byKey = connect().account().value();
  CHECK(gone(byKey));
  validKey = credentials.key = "k2";
  CHECK(!gone(byKey));
}

TEST_CASE_FIXTURE(Zone, "a reply that is not the API's never means gone or no pools") {
  credentials.configured = true;
  for (const auto& odd :
       {reply("<html>", 404), reply("{}", 404), reply("{}"), reply("<html>"), reply(R"({"id":"c"})"),
        reply(R"({"id":"c","nodepools":[7]})"), reply(std::string(100'000, '['))}) {
    gets["/sks-cluster/c"] = odd;
    const auto pools = connect().pools();
    CHECK((!pools && pools.error().kind != ErrorKind::notFound));
  }
  gets["/sks-cluster/c"] = gets["/sks-cluster"] = reply(R"({"message":"no route"})", 404);
  CHECK(failedWith(connect().pools(), ErrorKind::invalid));
}

TEST_CASE("JSON is refused past its nesting limit, but brackets in strings do not count") {
  CHECK(parseJson(std::string(maxJsonDepth, '[') + R"("\"[")" + std::string(maxJsonDepth, ']')).has_value());
  CHECK(!parseJson(std::string(maxJsonDepth + 1, '[') + std::string(maxJsonDepth + 1, ']')));
}

TEST_CASE_FIXTURE(Zone, "a rejected key is read again") {
  Sks sks = connect();
  validKey = "k2";
  CHECK(failedWith(sks.pools(), ErrorKind::denied));
  credentials.key = "k2";
  CHECK(sks.pools().has_value());
}

TEST_CASE_FIXTURE(Zone, "the check names what the cloud would refuse") {
  const auto first = [&](ExtraCapacity extra) { return connect().check(spec, extra).value().at(0); };
  CHECK(connect().check(spec, {1, 2}).value().empty());
  gets["/quota"] = reply(R"({"quotas":[{"resource":"instance","usage":19,"limit":20}]})");
  CHECK(connect().check(spec, {0, 1}).value().empty());
  CHECK(first({1, 2}).code.name == "limit-quota");
  CHECK(first({16, 0}).code.name == "limit-pools");
  gets["/quota"] = reply(R"({"message":"Forbidden"})", 403);
  spec.machines.fields["/antiAffinityGroupIds"] = R"(["g"])";
  gets["/anti-affinity-group/g"] = reply(R"({"instances":[{},{},{},{},{}]})");
  CHECK(first({1, 4}).code.name == "limit-anti-affinity");
  spec.machines.fields["/instanceType"] = R"("cpu.huge")";
  CHECK(first({}).code.name == "instance-type-unauthorized");
  spec.machines.fields["/instanceType"] = R"("standard.mediun")";
  CHECK(first({}).code.name == "instance-type-unknown");
  CHECK(has(first({}).wayOn, ": standard.medium"));
}

TEST_CASE_FIXTURE(Zone, "the check names a pool that SKS cannot make, or cannot change in place") {
  gets["/instance-type"] = reply(R"({"instance-types":[{"id":"t1","family":"standard","size":"medium"},
    {"id":"t4","family":"standard","size":"tiny"},{"id":"t5","family":"gpu","size":"small","zones":["at-vie-1"]}]})");
  const auto first = [&](ExtraCapacity extra) {
    return connect().check(spec, extra).value().at(0).code.name;
  };
  SUBCASE("a type of another zone") {
    spec.machines.fields["/instanceType"] = R"("gpu.small")";
    CHECK(first({}) == "instance-type-zone");
  }
  SUBCASE("a tiny type") {
    spec.machines.fields["/instanceType"] = R"("standard.tiny")";
    CHECK(first({}) == "instance-type-too-small");
  }
  SUBCASE("no node") {
    spec.size = 0;
    CHECK(first({1, 0}) == "limit-empty-pool");
  }
  SUBCASE("other disks") {
    spec.machines.fields["/storageLvm"] = "true";
    CHECK(first({0, 1}) == "needs-new-pool");
  }
}

TEST_CASE("validation names each field that the cloud would refuse") {
  PoolSpec spec{.name = "Web"};
  spec.machines.labels = {
      {"node-role.kubernetes.io/web", ""}, {"node.kubernetes.io/web", ""}, {"notk8s.io/a", ""}};
  spec.machines.taints = {{"k", "", "NoExecute"}, {"k", "v", "NoSchedule"}};
  std::string paths;
  for (const auto& problem : backend().validate(
           json(R"({"zone":"ch.gva/2","securityGroupIds":["web"],"kubeletImageGcs":[{"highThreshold":70}]})"),
           spec)) {
    paths += problem.path + " ";
  }
  CHECK(paths ==
        "exoscale.zone exoscale.securityGroupIds[0] exoscale.kubeletImageGcs[0].lowThreshold name "
        "labels.node-role.kubernetes.io/web taints taints ");
  CHECK(backend().validate(Json::object(), {}).empty());
}

TEST_CASE("import ids and endpoints are read strictly") {
  const std::string id = "c1000000-0000-4000-8000-000000000001";
  CHECK(backend().parseImportId(id + "/" + id + "@ch-gva-2").value().location ==
        Labels{{"clusterId", id}, {"zone", "ch-gva-2"}});
  CHECK(!backend().parseImportId(id + "@ch-gva-2"));
  CHECK(baseUrlOf("https://api-de-fra-1.exoscale.com/v2/", "ch-gva-2").value() ==
        "https://api-ch-gva-2.exoscale.com/v2");
  CHECK(baseUrlOf("http://127.0.0.1:1", "ch-gva-2").value() == "http://127.0.0.1:1/v2");
  CHECK(!baseUrlOf("http://api.test/v2", "ch-gva-2"));
  CHECK(!baseUrlOf("", "ch.gva/2"));
}

TEST_CASE("exoscale.toml is read as Windows saves it, and its errors quote no secret") {
  const std::string path = std::filesystem::temp_directory_path() / randomId();
  setenv("EXOSCALE_CONFIG", path.c_str(), 1);
  std::string bytes = "\xFF\xFE";
  for (const char c :
       std::string("defaultaccount = 'a'\r\n[[accounts]]\r\nname = 'a'\r\nKey = 'ka'\r\nsecret = 'sa'\r\n"
                   "[[accounts]]\r\nname = 'b'\r\nkey = 'kb'\r\nsecret = 'x'\r\nsecretCommand = ['echo', "
                   "'sb']\r\n")) {
    bytes += {c, '\0'};
  }
  std::ofstream(path) << bytes;
  CHECK(findCredentials({.account = "a"}).value().key == "ka");
  CHECK(findCredentials({.account = "b"}).value().secret.reveal() == "sb");
  CHECK(has(findCredentials({.account = "c"}).error().message, "one of: a"));
  CHECK(findCredentials({"k", Secret("s"), "a"}).value().configured);
  std::ofstream(path) << "secret = topsecret";
  CHECK(has(findCredentials({.account = "a"}).error().message, "is not valid TOML at line 1"));
  CHECK(!has(findCredentials({.account = "a"}).error().message, "topsecret"));
  std::filesystem::remove(path);
  unsetenv("EXOSCALE_CONFIG");
}

}  // namespace
}  // namespace snp::exoscale
