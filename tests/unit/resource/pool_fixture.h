#pragma once

#include <doctest/doctest.h>

#include "fake_clock.h"
#include "resource/safe_node_pool.h"

namespace snp::fixture {

inline constexpr const char* clusterId = "c1000000-0000-4000-8000-000000000001";
inline constexpr const char* otherClusterId = "c2000000-0000-4000-8000-000000000002";
inline constexpr const char* poolId = "a2000000-0000-4000-8000-000000000002";
inline constexpr const char* groupA = "5a000000-0000-4000-8000-00000000000a";
inline constexpr const char* groupB = "5b000000-0000-4000-8000-00000000000b";

inline Json patched(Json value, const Json& patch) {
  value.merge_patch(patch);
  return value;
}

inline Json inputs(const Json& patch = Json::object()) {
  const Json block = {{"zone", "ch-gva-2"}, {"clusterId", clusterId}, {"instanceType", "standard.medium"}};
  return patched({{"size", 3}, {"version", "v1.34"}, {"exoscale", block}}, patch);
}

// The resource itself asks a cloud only for its account, a kubeconfig and the pool to adopt.
struct AccountOnlyCloud final : Cloud {
  static tl::unexpected<Error> unexpected() { return fail(ErrorKind::failed, "not the resource's to call"); }

  Result<std::string> account() override { return "account-1"; }
  Result<Secret> mintKubeconfig() override { return Secret("minted-kubeconfig"); }
  CloudAbilities abilities() const override { return {}; }
  Result<Version> controlPlaneVersion() override { return unexpected(); }
  Result<std::vector<Pool>> pools() override { return std::vector<Pool>{}; }
  Result<std::vector<Machine>> machines(const Pool&) override { return unexpected(); }
  Result<std::vector<BalancerTarget>> balancers() override { return unexpected(); }
  Result<Findings> check(const PoolSpec&, const ExtraCapacity&) override { return unexpected(); }
  Result<NodeForecast> forecast(const PoolSpec&) override { return unexpected(); }
  Result<Pool> createPool(const PoolSpec&, const PoolMarks&) override { return unexpected(); }
  Result<> updatePool(const Pool&, const Pool&) override { return unexpected(); }
  Result<> growPool(const Pool&, int) override { return unexpected(); }
  Result<RemovalAnswer> removeMachines(const Clearance&) override { return unexpected(); }
  Result<RemovalAnswer> deletePool(const Clearance&) override { return unexpected(); }
};

// The real Exoscale back end, with no network.
struct OfflineBackend final : Backend {
  std::string key() const override { return real->key(); }
  std::vector<std::string> locationKeys() const override { return real->locationKeys(); }
  bool editsPools() const override { return real->editsPools(); }
  BlockFields fieldsOf(JsonView block) const override { return real->fieldsOf(block); }
  InputProblems validate(JsonView block, const PoolSpec& spec) const override {
    return real->validate(block, spec);
  }
  std::optional<ImportTarget> parseImportId(const std::string& id) const override {
    return real->parseImportId(id);
  }
  Result<std::unique_ptr<Cloud>> connect(JsonView, JsonView config, const std::string& account,
                                         const Context& context) const override {
    lastConfig = config.json();
    lastAccount = account;
    lastDeadline = context.deadline;
    return std::make_unique<AccountOnlyCloud>();
  }

  const Backend* real = backendOf(backends(), inputs());
  mutable Json lastConfig;
  mutable std::string lastAccount;
  mutable std::optional<Instant> lastDeadline;
};

// Stands in for the rollout layer: it notes what it is asked, and answers what a test has set.
struct ScriptedLifecycle {
  ScriptedLifecycle() {
    report->pool = {
        .id = poolId, .name = "workers", .size = 3, .outputs = {{"instancePoolId", "instances-1"}}};
    report->nodes = {"node-a", "node-b", "node-c"};
    report->kubeletVersion = Version{1, 34, 2};
  }

  std::unique_ptr<SafeNodePool> resource() {
    const auto plan = [this](const Clients& clients, const PoolRequest& asked) {
      note(clients, asked);
      return Result<PoolPreview>(preview);
    };
    const auto run = [this](const Clients& clients, const PoolRequest& asked) {
      note(clients, asked);
      return PoolOutcome{report, error};
    };
    return std::make_unique<SafeNodePool>(
        Backends{&backend},
        PoolOperations{
            plan, plan,
            [this](const Clients& clients, const PoolRequest& asked) {
              note(clients, asked);
              return Result<std::optional<PoolReport>>(report);
            },
            [this](Cloud&, const PoolRequest&) { return unfinished; }, run, run,
            [this](const Clients& clients, const PoolRequest& asked, const DeleteOptions& options) {
              note(clients, asked);
              deletion = options;
              return Result<>();
            },
            [this](const KubeconfigSource& source, const Context&) {
              kubeconfig = source.mint ? source.mint()->reveal() : source.text;
              return Result<std::unique_ptr<Cluster>>();
            }});
  }

  void note(const Clients& clients, const PoolRequest& asked) {
    ++calls;
    request = asked;
    userKubeconfig = clients.userKubeconfig;
    REQUIRE(clients.connectCluster());
    if (during) during(clients);
  }

  OfflineBackend backend;
  std::optional<PoolReport> report{std::in_place};
  std::optional<Error> error;
  PoolPreview preview;
  Result<UnfinishedWork> unfinished = UnfinishedWork::none;
  std::function<void(const Clients&)> during;

  int calls = 0;
  PoolRequest request;
  DeleteOptions deletion;
  std::string kubeconfig;
  bool userKubeconfig = false;
};

inline bool mentions(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace snp::fixture
