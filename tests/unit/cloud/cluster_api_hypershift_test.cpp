#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "cloud/cluster_api/backend.h"
#include "cloud/cluster_api/machine_deployments.h"
#include "cloud/hypershift/backend.h"
#include "cloud/hypershift/node_pools.h"
#include "fake_clock.h"
#include "forced.h"

namespace snp::management {
namespace {

const std::string deployments = "/apis/cluster.x-k8s.io/v1beta2/namespaces/fleet/machinedeployments";
const std::string nodePools = "/apis/hypershift.openshift.io/v1beta1/namespaces/fleet/nodepools";
const std::string machineObjects = "/apis/cluster.x-k8s.io/v1beta2/namespaces/fleet/machines";
const std::string controlPlane = "/apis/cp/v1/namespaces/fleet/planes/dev";
const std::string kubeSystem = "/api/v1/namespaces/kube-system";

Json json(std::string_view text) {
  return parseJson(text).value();
}

// Keeps objects by their paths.
struct Server : HttpTransport {
  Server() {
    objects[kubeSystem] = json(R"({"metadata":{"uid":"here"}})");
    objects["/apis/cluster.x-k8s.io"] = json(R"({"versions":[{"version":"v1beta1"},{"version":"v1beta2"}]})");
    objects["/apis/hypershift.openshift.io"] = json(R"({"versions":[{"version":"v1beta1"}]})");
    objects["/apis/cluster.x-k8s.io/v1beta2/namespaces/fleet/clusters/dev"] =
        json(R"({"spec":{"controlPlaneRef":{"apiGroup":"cp","kind":"Plane","name":"dev"}}})");
    objects["/apis/cp"] = json(R"({"versions":[{"version":"v1"}],"preferredVersion":{"version":"v1"}})");
    objects["/apis/cp/v1"] = json(R"({"resources":[{"name":"planes","kind":"Plane"}]})");
    objects[controlPlane] =
        json(R"({"spec":{"version":"v1.34.6+rke2r1"},"status":{"version":"v1.34.6+rke2r1"}})");
    objects[deployments + "/workers"] = json(R"({
        "metadata":{"name":"workers","uid":"u1",
                    "labels":{"safenodepool/lineage":"a","safenodepool/pool":"workers"}},
        "spec":{"clusterName":"dev","replicas":3,"template":{"spec":{"version":"v1.34.4"}}}})");
  }

  static HttpResponse status(int code, const std::string& reason, const std::string& message = "no") {
    return {code, {}, jsonText({{"kind", "Status"}, {"reason", reason}, {"message", message}})};
  }

  HttpOutcome send(const HttpRequest& request) override {
    const Url url = Url::parse(request.url).value();
    if (url.path == forbidden) return status(403, "Forbidden");
    if (request.method != "GET") {
      if (onWrite) return onWrite();
      if (!refusal.empty()) return status(400, "BadRequest", refusal);
      writes.push_back(json(request.body));
      if (request.method == "DELETE") objects.erase(url.path);
      return HttpResponse{200, {}, request.body};
    }
    if (objects.contains(url.path)) return HttpResponse{200, {}, jsonText(objects[url.path])};
    if (url.query.find("limit") == std::string::npos) return status(404, "NotFound");
    Json list = json(R"({"kind":"List","metadata":{"resourceVersion":"1"},"items":[]})");
    for (const auto& [path, object] : objects) {
      if (path.starts_with(url.path + "/")) list["items"].push_back(object);
    }
    return HttpResponse{200, {}, jsonText(list)};
  }
  HttpOutcome stream(const HttpRequest& request, const ChunkSink&, const Cancellation&) override {
    return send(request);
  }
  void setClientCertificate(std::string, Secret) override {}

  std::map<std::string, Json> objects;
  std::vector<Json> writes;
  std::string forbidden;
  std::string refusal;
  std::function<HttpResponse()> onWrite;
};

struct Management {
  template <class Pools = cluster_api::MachineDeployments>
  Pools connect(const std::string& recorded = "") {
    const std::string kubeconfig =
        R"({"current-context":"c","contexts":[{"name":"c","context":{"cluster":"c"}}],
        "clusters":[{"name":"c","cluster":{"server":"http://127.0.0.1"}}]})";
    auto kube = KubeApi::connect({kubeconfig}, context, [this](const HttpOptions&) { return server; });
    return {ManagementCluster(std::move(kube).value(), "http://127.0.0.1"), {"fleet", "dev", recorded}};
  }
  Json& workers() { return server->objects[deployments + "/workers"]; }
  Pool pool() { return connect().pools().value().at(0); }

  std::shared_ptr<Server> server = std::make_shared<Server>();
  FakeClock clock;
  Cancellation cancellation;
  RecordingReporter reporter;
  Context context{clock, cancellation, reporter};
  PoolSpec spec{.name = "workers", .logicalName = "workers", .size = 1};
};

TEST_CASE_FIXTURE(Management, "another management cluster is refused, unless the pools were moved there") {
  CHECK(connect("cluster:here").pools());
  CHECK(failedWith(connect("cluster:elsewhere").pools(), ErrorKind::denied));
  workers()["metadata"]["annotations"]["safenodepool/management-clusters"] = "cluster:a,cluster:elsewhere";
  CHECK(connect("cluster:elsewhere").pools());
}

TEST_CASE_FIXTURE(Management, "a tenant's management cluster is known by its address") {
  server->forbidden = kubeSystem;
  const std::string account = connect().account().value();
  CHECK(account.starts_with("server:"));
  server->forbidden.clear();
  CHECK(connect(account).pools());
}

TEST_CASE_FIXTURE(Management, "a cluster that does not serve Cluster API has not deleted our pools") {
  server->objects.erase("/apis/cluster.x-k8s.io");
  CHECK(failedWith(connect().pools(), ErrorKind::invalid));
}

TEST_CASE_FIXTURE(Management, "no write changes a template or lowers a size") {
  Pool wanted = pool();
  wanted.machines.fields["/failureDomain"] = R"("b")";
  CHECK(failedWith(connect().updatePool(pool(), wanted), ErrorKind::invalid));
  CHECK(connect().growPool(pool(), 2));
  CHECK(failedWith(connect().removeMachines(forced(pool(), Names{"m"})), ErrorKind::blocked));
  CHECK(server->writes.empty());
}

TEST_CASE_FIXTURE(Management, "a pool of a topology, or one that has changed hands, is left alone") {
  const Pool seen = pool();
  SUBCASE("topology") {
    workers()["metadata"]["labels"]["topology.cluster.x-k8s.io/owned"] = "";
  }
  SUBCASE("lineage") {
    workers()["metadata"]["labels"]["safenodepool/lineage"] = "b";
  }
  SUBCASE("cluster") {
    workers()["spec"]["clusterName"] = "prod";
  }
  CHECK_FALSE(connect().growPool(seen, 5));
  CHECK_FALSE(connect().deletePool(forced(seen)));
  CHECK(server->writes.empty());
}

TEST_CASE_FIXTURE(Management, "an object's delete is tried once, and not at all if it has grown") {
  int tries = 0;
  server->onWrite = [&] { return ++tries, Server::status(503, "ServiceUnavailable"); };
  const Clearance clearance = clearedAsEmpty(pool());
  CHECK(connect().deletePool(clearance).value().kind == RemovalAnswer::Kind::unclear);
  workers()["spec"]["replicas"] = 9;
  CHECK(connect().deletePool(clearance).value().reason == "the pool has grown");
  CHECK(tries == 1);
}

TEST_CASE_FIXTURE(Management, "no retry of a write to an API server follows a lost Lease") {
  int tries = 0;
  server->onWrite = [&] {
    context.writeGuard->refuseFromNowOn({ErrorKind::blocked, "the Lease was taken."});
    return ++tries, Server::status(503, "ServiceUnavailable");
  };
  CHECK(failedWith(connect().growPool(pool(), 9), ErrorKind::blocked));
  CHECK(tries == 1);
}

TEST_CASE_FIXTURE(Management, "a pool is not gone while one of its machines remains") {
  server->objects[machineObjects + "/m"] = json(R"({"metadata":{"name":"m"}})");
  const Pool seen = pool();
  CHECK(failedWith(connect().deletePool(forced(seen)), ErrorKind::blocked));
  CHECK(JsonView(server->writes.at(0)).at("/preconditions/uid").text() == "u1");
  server->objects.erase(machineObjects + "/m");
  CHECK(connect().deletePool(forced(seen)));
}

TEST_CASE_FIXTURE(Management, "a floor becomes a full version, never below the running pool's") {
  const auto versionFor = [&](const char* floor) {
    spec.version = Version::parse(floor);
    REQUIRE(connect().createPool(spec, {"a"}));
    return JsonView(server->writes.back()).at("/spec/template/spec/version").text();
  };
  CHECK(versionFor("") == "v1.34.6+rke2r1");
  CHECK(versionFor("1.33") == "v1.34.6+rke2r1");
  CHECK(versionFor("1.34.5") == "v1.34.5");
  CHECK(versionFor("1.34.1") == "v1.34.4");
  CHECK(versionFor("1.34.6") == "v1.34.6+rke2r1");
}

TEST_CASE_FIXTURE(Management, "a run waits for the control plane's upgrade, and a preview does not") {
  server->objects[controlPlane]["spec"]["version"] = "v1.35.0";
  CHECK(connect().check(spec, {1, 1}).error().message.find("to finish its upgrade") != std::string::npos);
  CHECK(server->writes.empty());
  context.impatient = true;
  CHECK(connect().check(spec, {1, 1}).value().empty());
}

TEST_CASE_FIXTURE(Management, "taints that the management cluster would drop are a blocker") {
  spec.machines.taints = {{"gpu", "", "NoSchedule"}};
  server->refusal = R"(strict decoding error: unknown field "spec.template.spec.taints")";
  const Findings findings = connect().check(spec, {1, 1}).value();
  REQUIRE(blocks(findings));
  CHECK(findings[0].input == "taints");
}

TEST_CASE_FIXTURE(Management, "settings that a new pool would lack are named") {
  workers()["spec"]["template"]["spec"]["readinessGates"] = json(R"([{"conditionType":"Mine"}])");
  const Findings findings = connect().check(spec, {1, 1}).value();
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].cause == "a new pool will lack its spec.template.spec.readinessGates");
}

TEST_CASE_FIXTURE(Management, "a missing cluster blocks an apply, but not a preview") {
  server->objects.erase("/apis/cluster.x-k8s.io/v1beta2/namespaces/fleet/clusters/dev");
  CHECK(blocks(connect().check(spec, {1, 1}).value()));
  CHECK(connect().check(spec, {1, 1}).value().at(0).code.name == "cluster-missing");
  context.impatient = true;
  CHECK_FALSE(blocks(connect().check(spec, {1, 1}).value()));
}

TEST_CASE_FIXTURE(Management, "a release image below the version is refused before a pool is made") {
  server->objects["/apis/hypershift.openshift.io/v1beta1/namespaces/fleet/hostedclusters/dev"] =
      Json::object();
  spec.machines.fields["/release/image"] = R"("registry.test:5000/release:4.20.8-multi")";
  spec.version = Version::parse("1.33.9");
  CHECK(connect<hypershift::NodePools>().check(spec, {1, 1}).value().empty());
  spec.version = Version::parse("1.34");
  CHECK(connect<hypershift::NodePools>().check(spec, {1, 1}).value().at(0).code.name == "release-too-old");
}

TEST_CASE_FIXTURE(Management, "OpenShift 5 starts at Kubernetes 1.36") {
  server->objects["/apis/hypershift.openshift.io/v1beta1/namespaces/fleet/hostedclusters/dev"] =
      Json::object();
  const auto isTooOld = [&](const std::string& release, const char* version) {
    spec.machines.fields["/release/image"] = jsonText("registry.test/release:" + release);
    spec.version = Version::parse(version);
    return blocks(connect<hypershift::NodePools>().check(spec, {1, 1}).value());
  };
  CHECK_FALSE(isTooOld("5.0.2", "1.36"));
  CHECK(isTooOld("5.0.2", "1.37"));
  CHECK_FALSE(isTooOld("5.1.0", "1.37"));
}

TEST_CASE_FIXTURE(Management, "an autoscaled NodePool is as large as its own staying machines") {
  server->objects[nodePools + "/a"] =
      json(R"({"metadata":{"name":"a"},"spec":{"clusterName":"dev","autoScaling":{"min":1,"max":9}}})");
  const auto add = [&](const std::string& name, const char* owner, const Json& deleted) {
    server->objects["/apis/cluster.x-k8s.io/v1beta2/namespaces/fleet-dev/machines/" + name]["metadata"] = {
        {"name", name},
        {"deletionTimestamp", deleted},
        {"annotations", {{hypershift::nodePoolLabel, owner}}}};
  };
  add("1", "fleet/a", nullptr);
  add("2", "fleet/a", nullptr);
  add("3", "fleet/a", "2030-01-01T00:00:00Z");
  add("4", "fleet/a-12345", nullptr);
  CHECK(connect<hypershift::NodePools>().pools().value().at(0).size == 2);
}

TEST_CASE("labels that would not reach the nodes are refused") {
  const auto refused = [](const Backend& backend, const Labels& labels) {
    const Json block = {{"namespace", "fleet"}, {"clusterName", "dev"}};
    std::string paths;
    for (const auto& problem : backend.validate(block, {.name = "a", .size = 1, .machines = {labels}})) {
      paths += problem.path;
    }
    return paths;
  };
  const Backend& clusterApi = cluster_api::backend();
  CHECK(refused(clusterApi, {{"node-role.kubernetes.io/a", ""}, {"x.node.cluster.x-k8s.io/a", ""}}).empty());
  CHECK(refused(clusterApi, {{"team", ""}}) == "labels.team");
  CHECK_FALSE(refused(clusterApi, {{"xnode.cluster.x-k8s.io/a", ""}}).empty());
  CHECK(refused(hypershift::backend(), {{std::string(31, 'a'), ""}}).empty());
  CHECK_FALSE(refused(hypershift::backend(), {{std::string(32, 'a'), ""}}).empty());
}

TEST_CASE("an import id names its back end") {
  CHECK(cluster_api::backend().parseImportId("fleet/dev/workers@clusterApi").value().poolId == "workers");
  CHECK_FALSE(hypershift::backend().parseImportId("fleet/dev/workers@clusterApi"));
  CHECK_FALSE(hypershift::backend().parseImportId("fleet/../workers@hypershift"));
}

}  // namespace
}  // namespace snp::management
