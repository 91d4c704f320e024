#include "cloud/scaleway/backend.h"

#include "base/text.h"
#include "cloud/names.h"
#include "cloud/scaleway/credentials.h"
#include "cloud/scaleway/kapsule.h"
#include "cloud/scaleway/pool.h"

namespace snp::scaleway {
namespace {

// The cluster's id may hold its region, as the native resource's does. A fleet's stage gives `cluster`.
KapsuleOptions placeOf(JsonView block) {
  const std::string& id = block[block.contains("cluster") ? "cluster" : "clusterId"].text();
  const size_t slash = id.find('/');
  return {.region = slash == std::string::npos ? block["region"].text() : id.substr(0, slash),
          .clusterId = withoutLocality(id)};
}

// Also fills in what the credentials tell.
Result<std::unique_ptr<rest::Api>> openApi(JsonView providerConfig, KapsuleOptions& options,
                                           const Context& context) {
  const Settings settings{Secret(providerConfig["scalewaySecretKey"].text()),
                          providerConfig["scalewayProfile"].text()};
  SNP_LET(credentials, findCredentials(settings));
  options.endpoint = credentials.endpoint;
  options.keyIsConfigured = !settings.secretKey.empty();
  const auto readKey = [settings] {
    return findCredentials(settings).map([](const Credentials& found) {
      return rest::Token{found.secretKey, std::nullopt, found.source};
    });
  };
  return std::make_unique<rest::Api>(makeCurlTransport({}), dialect(), readKey, context);
}

class ScalewayBackend final : public Backend {
 public:
  std::string key() const override { return "scaleway"; }
  std::vector<std::string> locationKeys() const override { return {"region", "clusterId"}; }
  std::vector<std::string> labelDomains() const override { return {"scaleway.com"}; }
  std::string poolIdLabel() const override { return idLabel; }
  BlockFields fieldsOf(JsonView block) const override { return fieldsOfBlock(block); }

  Labels locationOf(JsonView block) const override {
    const KapsuleOptions place = placeOf(block);
    return {{"region", place.region}, {"clusterId", place.clusterId}};
  }

  std::vector<InputProblem> validate(JsonView block, const PoolSpec& spec) const override {
    InputRules rules;
    const KapsuleOptions place = placeOf(block);
    rules.require(isUuid(place.clusterId), "scaleway.clusterId",
                  "must be an id (a UUID, alone or after the region and a slash), not a name");
    // The cluster's id may not be known yet.
    if (block.contains("clusterId")) {
      rules.require(isHostLabel(place.region), "scaleway.region", "must be a region's name, such as fr-par");
      rules.require(!block.contains("region") || block["region"].text() == place.region, "scaleway.region",
                    "is not the one in clusterId");
    }
    rules.require(!block.contains("zone") || block["zone"].text().starts_with(place.region), "scaleway.zone",
                  fmt::format("must be in the cluster's region, such as {}-1", place.region));
    for (const char* key : {"placementGroupId", "securityGroupId"}) {
      rules.require(!block.contains(key) || isUuid(withoutLocality(block[key].text())),
                    std::string("scaleway.") + key, "must be an id (a UUID), not a name");
    }
    rules.checkLabels(spec.machines.labels, "k8s.scaleway.com");
    return std::move(rules.problems);
  }

  std::optional<ImportTarget> parseImportId(const std::string& id) const override {
    const auto parts = split(lowerCase(trim(id)), '/');
    if (parts.size() != 2 || !isHostLabel(parts[0]) || isUuid(parts[0]) || !isUuid(parts[1]))
      return std::nullopt;
    return ImportTarget{parts[1], {{"region", parts[0]}}};
  }

  Result<ImportTarget> locate(ImportTarget target, JsonView providerConfig,
                              const Context& context) const override {
    KapsuleOptions options{.region = valueOf(target.location, "region")};
    SNP_LET(api, openApi(providerConfig, options, context));
    SNP_LET(pool,
            api->ask({rest::about("read", target.poolId), options.regionUrl() + "/pools/" + target.poolId}));
    target.location["clusterId"] = JsonView(pool)["cluster_id"].text();
    return target;
  }

  Result<std::unique_ptr<Cloud>> connect(JsonView block, JsonView providerConfig, const std::string& account,
                                         const Context& context) const override {
    KapsuleOptions options = placeOf(block);
    if (options.region.empty() || !isUuid(options.clusterId))
      return fail(ErrorKind::invalid, "scaleway needs a region and a cluster's id");
    options.recordedAccount = account;
    SNP_LET(api, openApi(providerConfig, options, context));
    return std::make_unique<Kapsule>(std::move(api), std::move(options));
  }
};

}  // namespace

const Backend& backend() {
  static const ScalewayBackend instance;
  return instance;
}

}  // namespace snp::scaleway
