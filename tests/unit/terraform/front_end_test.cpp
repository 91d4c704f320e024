#include "resource/pool_fixture.h"
#include "resource/provider.h"
#include "terraform/messages.h"
#include "terraform/resource_call.h"
#include "terraform/service.h"
#include "terraform/values.h"

namespace snp::terraform {
namespace {

using fixture::mentions;

const Type& poolType() {
  static const Types types = Types::of(schemaDocument());
  return *std::ranges::find(types.resources, "safenodepool_pool", &Type::name);
}

// As Terraform would send these inputs.
Json config(const Json& patch = Json::object()) {
  return toTerraform(poolType().root, fixture::patched(fixture::inputs({{"name", "workers"}}), patch));
}

struct Engine {
  ResourceCall call(bool configured = true) {
    return {
        poolType(), *resource, {{clock, cancellation, diagnostics}, Json::object()}, configured, diagnostics};
  }
  Plan plan(const Json& prior, const Json& wanted) { return call().plan(prior, wanted, true).value(); }
  Json apply(const Json& prior, const Json& wanted) {
    const Plan made = plan(prior, wanted);
    return call().apply(prior, made.planned, made.note);
  }

  fixture::ScriptedLifecycle lifecycle;
  std::unique_ptr<SafeNodePool> resource = lifecycle.resource();
  FakeClock clock;
  Cancellation cancellation;
  Diagnostics diagnostics{poolType().root};
};

TEST_CASE("values survive the wire, with the case of map keys and what is known of an unknown") {
  const Attribute& root = poolType().root;
  Json value = config({{"labels", {{"teamName", "Web"}}}});
  value["size"] = Json::binary({0x81, 0x01, 0xc2}, 12);
  CHECK(decode(root, encode(root, value), "").value() == value);
  CHECK(inputsIn(root, value)["labels"] == Json{{"teamName", "Web"}});
  CHECK(inputsIn(root, value)["size"] == unknownValue());
  CHECK(encode(root, unknownValue()) == std::string("\xd4\0\0", 3));
  CHECK_FALSE(decode(root, "\xc1", ""));
  CHECK_FALSE(decode(root, "", "[1]"));
}

TEST_CASE_FIXTURE(Engine, "unfinished work makes a plan with no changed input an update") {
  const Json state = apply(nullptr, config());
  CHECK(plan(state, config()).planned == state);

  SUBCASE("found by the plan") {
    lifecycle.unfinished = UnfinishedWork::change;
    CHECK(plan(state, config()).planned != state);
  }
  SUBCASE("found by the refresh") {
    lifecycle.report->unfinished = true;
    const Json refreshed = call().read(state).value();
    CHECK(plan(refreshed, config()).planned != refreshed);
    const Json finished = apply(refreshed, config());
    CHECK(plan(finished, config()).planned == finished);
  }
}

TEST_CASE_FIXTURE(Engine, "an apply keeps the planned pool and the planned values") {
  const Json state = apply(nullptr, config());
  lifecycle.report->nodes = {"node-z"};
  CHECK(apply(state, config({{"size", 4}}))["nodes"] == state["nodes"]);
  CHECK(lifecycle.request.settings.strategy == Strategy::rolling);

  lifecycle.preview = {ChangeKind::blueGreen, true, true};
  CHECK(apply(state, config({{"size", 4}}))["nodes"] == Json{"node-z"});
  CHECK(lifecycle.request.settings.strategy == Strategy::automatic);
}

TEST_CASE_FIXTURE(Engine, "rolling for a limit that may lift promises no pool id") {
  const Json state = apply(nullptr, config());
  lifecycle.preview = {ChangeKind::rolling, false, true};
  CHECK(isUnknown(plan(state, config({{"version", "1.35"}})).planned["pool_id"]));
  CHECK(plan(state, config({{"rollout", {{"strategy", "rolling"}}}})).planned["pool_id"] == state["pool_id"]);
}

TEST_CASE_FIXTURE(Engine, "a failed update keeps the prior inputs") {
  const Json state = apply(nullptr, config());
  lifecycle.error = Error{ErrorKind::blocked, "Stopped. All machines are kept."};
  CHECK(apply(state, config({{"size", 5}})) == state);
  CHECK(diagnostics.all().back().summary == "Stopped");
  CHECK(diagnostics.all().back().detail == "All machines are kept.");
}

TEST_CASE_FIXTURE(Engine, "only a planned destroy is no replacement") {
  const Json state = apply(nullptr, config());
  resource = lifecycle.resource();
  CHECK(apply(state, nullptr).is_null());
  CHECK_FALSE(lifecycle.deletion.replacement);
  CHECK(call().apply(state, nullptr, "").is_null());
  CHECK(lifecycle.deletion.replacement);
}

TEST_CASE_FIXTURE(Engine, "a half-made pool is kept only for a create that will take it over") {
  lifecycle.error = Error{ErrorKind::cancelled, "cancelled"};
  const Json tainted = apply(nullptr, config());
  const auto deletedBefore = [&](const Json& wanted) {
    const std::string note = plan(wanted.is_null() ? tainted : Json(), wanted).note;
    const int before = lifecycle.calls;
    REQUIRE(call().apply(tainted, nullptr, note).is_null());
    return lifecycle.calls > before;
  };
  CHECK_FALSE(deletedBefore(config({{"size", 4}})));
  CHECK(deletedBefore(config({{"name", "other"}})));
  CHECK(deletedBefore(config({{"exoscale", {{"clusterId", fixture::otherClusterId}}}})));
  CHECK(deletedBefore(nullptr));
}

TEST_CASE_FIXTURE(Engine, "another cluster replaces the resource, and an unknown one does not") {
  const Json state = apply(nullptr, config());
  Json wanted = config({{"exoscale", {{"clusterId", fixture::otherClusterId}}}});
  CHECK(plan(state, wanted).replace.size() == 1);
  CHECK_FALSE(call().plan(state, wanted, false));
  wanted["exoscale"]["cluster_id"] = unknownValue();
  CHECK(plan(state, wanted).replace.empty());
}

TEST_CASE_FIXTURE(Engine, "no cloud is asked while the provider's config is unknown") {
  const Json state = apply(nullptr, config());
  const int before = lifecycle.calls;
  CHECK(call(false).read(state).value() == state);
  CHECK(call(false).plan(state, config(), true).value().planned == state);
  CHECK(isUnknown(call(false).plan(state, config({{"size", 4}}), true).value().planned["nodes"]));
  CHECK(lifecycle.calls == before);
}

TEST_CASE_FIXTURE(Engine, "a finding points at its input, and uses Terraform's names") {
  lifecycle.preview.findings = {{codes::noRoom, "ml/trainer", "its maxSurge is 0",
                                 "Raise instanceType or rollout.maxSurge.", "exoscale.instanceType"}};
  CHECK_FALSE(call().plan(nullptr, config(), true));
  const Diagnostic shown = diagnostics.all().at(0);
  CHECK(shown.error);
  CHECK(shown.path.back().text == "instance_type");
  CHECK(mentions(shown.detail, "its maxSurge is 0"));
  CHECK(mentions(shown.detail, "Raise instance_type or rollout.max_surge."));
}

TEST_CASE("a path is followed through lists and maps, and ends at a set") {
  const Attribute& root = poolType().root;
  CHECK(pathOf(root, "rollout.overrides[2].evictAfter").at(2).index == 2);
  CHECK(pathOf(root, "rollout.overrides[2].evictAfter").at(3).text == "evict_after");
  CHECK(pathOf(root, R"(labels["a.b/\"cD"])").at(1).text == "a.b/\"cD");
  CHECK(pathOf(root, "taints[0].key").size() == 1);
  CHECK(pathOf(root, "[[\"").empty());
}

struct CountingFunction final : Function {
  std::string token() const override { return "safenodepool:index:countStages"; }
  Result<Json> invoke(const EngineCall&, const Json&) override {
    return Json{{"byStage", Json::array({{{"poolCount", 2}}})}};
  }
};

struct Served {
  static std::unique_ptr<Provider> provider() {
    auto made = std::make_unique<Provider>();
    made->add(std::make_unique<CountingFunction>());
    return made;
  }

  static Json schema() {
    Json document = schemaDocument();
    document["functions"]["safenodepool:index:countStages"] = Json::parse(R"({"outputs": {"properties": {
        "byStage": {"type": "array", "items": {"properties": {"poolCount": {"type": "integer"}}}}}}})");
    return document;
  }

  template <class Request>
  tfwire::StateResponse ask(const std::string& method, const Request& request) {
    const RpcReply reply = service.handle("/tfplugin6.Provider/" + method, request.SerializeAsString(), {});
    tfwire::StateResponse response;
    REQUIRE(reply.code == RpcCode::ok);
    REQUIRE(response.ParseFromString(reply.bytes));
    return response;
  }

  FakeClock clock;
  Service service{provider(), schema(), clock, {}};
};

TEST_CASE_FIXTURE(Served, "a function of the schema is a data source") {
  tfwire::ConfigRequest request;
  request.set_type("safenodepool_count_stages");
  request.mutable_config()->set_json("{}");
  CHECK(ask("ReadDataSource", request).diagnostics_size() == 1);
  ask("ConfigureProvider", tfwire::ConfigureRequest());
  CHECK(Json::from_msgpack(ask("ReadDataSource", request).state().msgpack()) ==
        Json::parse(R"({"by_stage": [{"pool_count": 2}]})"));
}

TEST_CASE_FIXTURE(Served,
                  "a stored state gets new defaults and loses old fields, unless it is of a later release") {
  tfwire::UpgradeRequest request;
  request.set_type("safenodepool_pool");
  request.set_version(stateVersion);
  request.mutable_stored()->set_json(R"({"dropped": 1, "exoscale": {"zone": "ch-gva-2"}})");
  const Json state = Json::from_msgpack(ask("UpgradeResourceState", request).state().msgpack());
  CHECK(state.at("exoscale").at("zone") == "ch-gva-2");
  CHECK(state.at("on_delete") == "drain");
  CHECK(state.at("rollout").is_null());
  CHECK_FALSE(state.contains("dropped"));

  request.set_version(stateVersion + 1);
  CHECK(mentions(ask("UpgradeResourceState", request).diagnostics().at(0).detail(), "upgrade the provider"));
}

}  // namespace
}  // namespace snp::terraform
