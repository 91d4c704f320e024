#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "resource/pool_inputs.h"
#include "resource/pool_preview.h"
#include "resource/value.h"

namespace snp {
namespace {

const std::string uuid = "11111111-2222-4333-8444-555555555555";
const std::string aksCluster =
    "/subscriptions/" + uuid + "/resourceGroups/shop/providers/Microsoft.ContainerService/managedClusters/";

const Backend& backendNamed(std::string_view key) {
  return **std::ranges::find_if(backends(), [&](const Backend* backend) { return backend->key() == key; });
}

TEST_CASE("an import id is understood by one back end alone") {
  const Labels keyOfId = {{aksCluster + "dev/agentPools/web", "aks"},
                          {"shop/europe-west1/dev/web", "gke"},
                          {"projects/shop/locations/europe-west1/clusters/dev/nodePools/web", "gke"},
                          {"fr-par/" + uuid, "scaleway"},
                          {uuid + "/" + uuid + "@ch-gva-2", "exoscale"},
                          {"fleet/dev/web@clusterApi", "clusterApi"},
                          {"fleet/dev/web@hypershift", "hypershift"},
                          {aksCluster + "dev", ""},
                          {"shop/../dev/web", ""},
                          {uuid + "/" + uuid, ""}};
  for (const auto& [id, key] : keyOfId) {
    std::string understoodBy;
    for (const Backend* backend : backends())
      understoodBy += backend->parseImportId(id) ? backend->key() : "";
    CHECK_MESSAGE(understoodBy == key, id);
  }
}

TEST_CASE("under unknown inputs, rolling promises the same pool only where the cloud keeps it") {
  const auto poolChanges = [](const char* key, const Json& block) {
    const Json before = {{"size", 2}, {key, block}, {"rollout", {{"strategy", "rolling"}}}};
    Json after = before;
    after["version"] = unknownValue();
    return guessPreview(backends(), PoolRecord{&backendNamed(key), before, before}, after, "web").poolChanges;
  };
  CHECK(poolChanges("aks", {{"kubernetesClusterId", aksCluster + "dev"}}));
  CHECK_FALSE(poolChanges("exoscale", {{"zone", "ch-gva-2"}, {"clusterId", uuid}}));
}

TEST_CASE("another cluster's import id does not adopt this cluster's pool of the same name") {
  const auto adopted = [](const std::string& id) {
    return poolToAdopt(backendNamed("aks"),
                       {{"adopt", id}, {"aks", {{"kubernetesClusterId", aksCluster + "dev"}}}});
  };
  CHECK(adopted("web") == "web");
  CHECK(adopted(aksCluster + "dev/agentPools/web") == "web");
  CHECK(adopted(aksCluster + "prod/agentPools/web") == aksCluster + "prod/agentPools/web");
}

}  // namespace
}  // namespace snp
