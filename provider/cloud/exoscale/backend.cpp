#include "cloud/exoscale/backend.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/exoscale/nodepool.h"
#include "cloud/exoscale/open_settings.h"
#include "cloud/exoscale/sks.h"
#include "cloud/names.h"

namespace snp::exoscale {
namespace {

constexpr size_t longestText = 255;

// The cloud's own rules, so that a preview names the field where the API would give a bare 400.
struct Rules : InputRules {
  void checkName(const std::string& name, const std::string& path, size_t longest) {
    require(name == lowerCase(name), path,
            fmt::format("Exoscale takes only lower case here. Use \"{}\"", lowerCase(name)));
    require(name.size() <= longest, path,
            fmt::format("has {} characters; Exoscale allows {}", name.size(), longest));
  }

  void checkId(JsonView id, const std::string& path) {
    require(!id.json().is_string() || isUuid(id.text()), path, "must be an id (a UUID), not a name");
  }

  void checkIds(const char* key, size_t most) {
    const auto ids = block[key].items();
    const std::string path = std::string("exoscale.") + key;
    require(ids.size() <= most, path, fmt::format("has {} entries; Exoscale allows {}", ids.size(), most));
    for (size_t i = 0; i < ids.size(); ++i) checkId(ids[i], fmt::format("{}[{}]", path, i));
  }

  void checkImageGc() {
    const size_t listed = block["kubeletImageGcs"].items().size();
    const std::string path = listed > 0 ? "exoscale.kubeletImageGcs[0]" : "exoscale.kubeletImageGc";
    require(listed <= 1, "exoscale.kubeletImageGcs", "takes at most one entry");
    require(listed == 0 || member(block, "kubeletImageGc").empty(), "exoscale.kubeletImageGcs",
            "is another spelling of kubeletImageGc. Give only one of them");
    const JsonView gc = imageGcOf(block);
    const int high = gc["highThreshold"].count(defaultHighThreshold);
    const int low = gc["lowThreshold"].count(defaultLowThreshold);
    require(high >= 0 && high <= 100, path + ".highThreshold", "must be a percentage, from 0 to 100");
    require(low >= 0 && low < high, path + ".lowThreshold",
            fmt::format("is {}, but must be at least 0 and below highThreshold, which is {}", low, high));
    const std::string& age = gc["minAge"].text();
    require(age.empty() || parseDuration(age), path + ".minAge", "must be a duration, such as 2m or 1h30m");
  }

  void checkBlock() {
    require(!member(block, "zone").is_string() || isHostLabel(block["zone"].text()), "exoscale.zone",
            "must be a zone's name in lower case, such as ch-gva-2");
    checkId(member(block, "clusterId"), "exoscale.clusterId");
    const std::string type = canonicalTypeName(block["instanceType"].text());
    require(!type.empty() || !member(block, "instanceType").is_string(), "exoscale.instanceType",
            "must name a type, such as standard.medium");
    require(type.empty() || block["nvidiaMigProfile"].text().empty() || !migModelOf(type).empty(),
            "exoscale.nvidiaMigProfile",
            "is only for the instance families gpua30, gpurtx6000pro and gpub300");
    const int diskSize = block["diskSize"].count(defaultDiskSize);
    require(diskSize >= 20 && diskSize <= 51'200, "exoscale.diskSize", "must be from 20 to 51200 (GiB)");
    const auto startsCharacter = [](unsigned char c) { return (c & 0xC0U) != 0x80U; };
    require(static_cast<size_t>(std::ranges::count_if(block["description"].text(), startsCharacter)) <=
                longestText,
            "exoscale.description", "is longer than the 255 characters that Exoscale allows");
    checkName(block["instancePrefix"].text(), "exoscale.instancePrefix", 30);
    if (!block["deployTargetId"].text().empty())
      checkId(member(block, "deployTargetId"), "exoscale.deployTargetId");
    checkIds("securityGroupIds", 16);
    checkIds("antiAffinityGroupIds", 8);
    checkIds("privateNetworkIds", 16);
    checkImageGc();
    checkNewerFields();
  }

  void checkNewerFields() {
    checkId(block["templateId"], "exoscale.templateId");
    checkId(block["vpc"]["id"], "exoscale.vpc.id");
    for (const JsonView id : block["vpc"]["subnetIds"].items()) checkId(id, "exoscale.vpc.subnetIds");
    const bool reservesCpu = block["kubeReserved"].contains("cpu") || block["systemReserved"].contains("cpu");
    require(block["cpuManager"]["policy"].text() != "static" || reservesCpu, "exoscale.cpuManager.policy",
            "is static, which needs kubeReserved.cpu or systemReserved.cpu");
  }

  // Taints arrive sorted, so they are named by key and not by position.
  void checkSpec(const PoolSpec& spec) {
    checkName(spec.name, "name", longestText);
    for (const auto& label : spec.machines.labels) {
      if (auto problem = kubeletLabelProblem(label.first))
        problems.push_back({"labels." + label.first, *problem});
      require(label.first != nodepoolLabel, "labels." + label.first, "is set by Exoscale");
    }
    Names keys;
    for (const auto& taint : spec.machines.taints) {
      require(!taint.value.empty(), "taints",
              fmt::format(R"("{}" has no value, and Exoscale needs one. Give it one, such as "true")",
                          taint.key));
      require(keys.insert(taint.key).second, "taints",
              fmt::format("\"{}\" is given twice; Exoscale keeps one taint for each key", taint.key));
    }
  }

  JsonView block;
};

class ExoscaleBackend final : public Backend {
 public:
  std::string key() const override { return "exoscale"; }
  std::vector<std::string> locationKeys() const override { return {"zone", "clusterId"}; }
  // Its autoscaler has the bounds as flags.
  Fields boundsFields(int /*size*/, std::optional<int> /*maxSize*/) const override { return {}; }
  BlockFields fieldsOf(JsonView block) const override { return fieldsOfBlock(block); }

  std::vector<std::string> labelDomains() const override { return {"exoscale.com", "exoscale.net"}; }
  std::string poolIdLabel() const override { return nodepoolLabel; }
  bool editsPools() const override { return true; }

  std::optional<std::string> credentialsProblem(JsonView stage) const override {
    if (stage.contains("exoscaleKey") == stage.contains("exoscaleSecret")) return std::nullopt;
    return "needs both exoscaleKey and exoscaleSecret, or neither";
  }

  std::vector<InputProblem> validate(JsonView block, const PoolSpec& spec) const override {
    Rules rules{{}, block};
    rules.checkBlock();
    rules.checkSpec(spec);
    return std::move(rules.problems);
  }

  std::optional<ImportTarget> parseImportId(const std::string& id) const override {
    const auto halves = split(lowerCase(trim(id)), '@');
    if (halves.size() != 2 || !isHostLabel(halves[1])) return std::nullopt;
    const auto ids = split(halves[0], '/');
    if (ids.size() != 2 || !isUuid(ids[0]) || !isUuid(ids[1])) return std::nullopt;
    return ImportTarget{ids[1], {{"clusterId", ids[0]}, {"zone", halves[1]}}};
  }

  Result<std::unique_ptr<Cloud>> connect(JsonView block, JsonView providerConfig, const std::string& account,
                                         const Context& context) const override {
    SksOptions options{block["zone"].text(), block["clusterId"].text(), account,
                       idsIn(fieldsOfBlock(block).fields, "/securityGroupIds")};
    options.spelledDefaults = defaultsSpelledIn(block);
    if (auto groups = block["kubeconfigGroups"].texts(); !groups.empty())
      options.kubeconfigGroups = std::move(groups);
    // A fleet's stage gives `cluster`: a name or an id.
    if (options.clusterId.empty()) options.clusterId = block["cluster"].text();
    if (options.clusterId.empty()) return fail(ErrorKind::invalid, "exoscale.clusterId is missing");

    const Settings settings{
        providerConfig["exoscaleKey"].text(), Secret(providerConfig["exoscaleSecret"].text()),
        providerConfig["exoscaleAccount"].text(), providerConfig["exoscaleEndpoint"].text()};
    SNP_LET(credentials, findCredentials(settings));
    SNP_LET(baseUrl, baseUrlOf(credentials.endpoint, options.zone));
    auto api = std::make_unique<Api>(
        makeCurlTransport({}), baseUrl, credentials, [settings] { return findCredentials(settings); },
        context);
    if (!isUuid(options.clusterId)) {
      SNP_LET(id, findCluster(*api, options.zone, options.clusterId));
      options.clusterId = id;
    }
    options.clusterId = lowerCase(options.clusterId);
    return std::make_unique<Sks>(std::move(api), std::move(options));
  }
};

}  // namespace

const Backend& backend() {
  static const ExoscaleBackend instance;
  return instance;
}

}  // namespace snp::exoscale
