#include "cloud/aks/backend.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/text.h"
#include "cloud/aks/agent_pool.h"
#include "cloud/aks/aks.h"

namespace snp::aks {
namespace {

constexpr const char* clusterKey = "kubernetesClusterId";
constexpr const char* clusterRule =
    "must be a cluster's resource id: /subscriptions/<id>/resourceGroups/<group>/providers/"
    "Microsoft.ContainerService/managedClusters/<name>";
constexpr size_t mostUserTags = 30;  // of 50; the rest is for AKS's own and our marks

bool isPoolName(const std::string& name, size_t longest) {
  const auto fits = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c); };
  return !name.empty() && name.size() <= longest && absl::ascii_islower(name[0]) &&
         std::ranges::all_of(name, fits);
}

class AksBackend final : public Backend {
 public:
  std::string key() const override { return "aks"; }
  std::vector<std::string> locationKeys() const override { return {clusterKey}; }
  std::vector<std::string> labelDomains() const override { return {"azure.com"}; }
  std::string poolIdLabel() const override { return poolLabel; }
  BlockFields fieldsOf(JsonView block) const override { return fieldsOfBlock(block); }

  std::vector<InputProblem> validate(JsonView block, const PoolSpec& spec) const override {
    InputRules rules;
    rules.require(ClusterId::parse(block[clusterKey].text()).has_value(), "aks.kubernetesClusterId",
                  clusterRule);
    const bool isWindows = lowerCase(block["osType"].text()) == "windows";
    const size_t longest = isWindows ? 6 : 12;
    rules.require(
        isPoolName(spec.name, longest), "name",
        fmt::format("AKS takes up to {} lower-case letters and digits, a letter first. Set such a name",
                    longest));
    Labels labels = spec.machines.labels;
    labels.erase(priorityLabel);
    rules.checkLabels(labels, "kubernetes.azure.com");

    const std::string& mode = block["mode"].text();
    rules.require(mode.empty() || mode == "User" || mode == "System", "aks.mode", "must be User or System");
    if (mode == "System") {
      rules.require(!isSpot(spec.machines) && !isWindows, "aks.mode",
                    "a system pool can be neither Spot nor Windows");
      rules.require(spec.size > 0, "size", "must be at least 1 for a system pool");
    }
    if (isSpot(spec.machines)) {
      rules.require(block.at("/upgradeSettings/maxSurge").text().empty(), "aks.upgradeSettings.maxSurge",
                    "AKS takes none for a Spot pool. Remove it");
    } else {
      const Json& price = member(block, "spotMaxPrice");
      rules.require(block["evictionPolicy"].text() != "Deallocate" && (!price.is_number() || price == -1),
                    "aks.priority", "must be Spot, since evictionPolicy or spotMaxPrice is set");
    }
    const Labels tags = block["tags"].textMap();
    rules.require(tags.size() <= mostUserTags, "aks.tags",
                  fmt::format("has {} entries, and there is room for {}", tags.size(), mostUserTags));
    for (const auto& [name, value] : tags) {
      const bool isReserved = lowerCase(name).starts_with(markTagPrefix) || name.starts_with("aks-managed-");
      rules.require(!isReserved && name.find_first_of(R"(<>%&\?/)") == std::string::npos, "aks.tags." + name,
                    R"(a tag's name cannot hold <>%&\?/, or start with safenodepool. or aks-managed-)");
    }
    return std::move(rules.problems);
  }

  std::optional<ImportTarget> parseImportId(const std::string& id) const override {
    constexpr std::string_view separator = "/agentpools/";
    const std::string text(trim(id));
    const size_t end = lowerCase(text).rfind(separator);
    const auto cluster = ClusterId::parse(text.substr(0, end));
    if (end == std::string::npos || !cluster) return std::nullopt;
    return ImportTarget{lowerCase(text.substr(end + separator.size())), {{clusterKey, cluster->text()}}};
  }

  Result<std::unique_ptr<Cloud>> connect(JsonView block, JsonView providerConfig,
                                         const std::string& /*account*/,
                                         const Context& context) const override {
    // A fleet's stage gives `cluster`.
    const auto cluster = ClusterId::parse(block[block.contains(clusterKey) ? clusterKey : "cluster"].text());
    if (!cluster) return fail(ErrorKind::invalid, "the AKS cluster {}", clusterRule);
    const std::shared_ptr<HttpTransport> transport = makeCurlTransport({});
    const rest::TokenClient client(transport, context);
    SNP_LET(endpoints, findEndpoints(client));
    const Login login{client,
                      {providerConfig["azureTenantId"].text(), providerConfig["azureClientId"].text(),
                       Secret(providerConfig["azureClientSecret"].text())},
                      endpoints.authority,
                      cluster->subscription};
    auto api = std::make_unique<rest::Api>(
        transport, dialect(),
        [login, resource = endpoints.resourceManager] { return login.tokenFor(resource); }, context);
    BlockFields declared = fieldsOfBlock(block);
    declared.fields.merge(declared.openFields);
    return std::make_unique<Aks>(std::move(api), login, endpoints.resourceManager, *cluster,
                                 std::move(declared.fields));
  }
};

}  // namespace

const Backend& backend() {
  static const AksBackend instance;
  return instance;
}

}  // namespace snp::aks
