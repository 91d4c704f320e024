#include "cloud/eks/backend.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/eks/credentials.h"
#include "cloud/eks/eks.h"
#include "cloud/names.h"
#include "net/user_file.h"

namespace snp::eks {
namespace {

constexpr size_t longestName = 63;
constexpr size_t longestClusterName = 100;
constexpr size_t mostUserTags = 43;  // of 50; the rest is for our marks

bool isName(std::string_view text, size_t longest) {
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  return !text.empty() && text.size() <= longest && absl::ascii_isalnum(text[0]) &&
         std::ranges::all_of(text, fits);
}

// The cloud's own rules, so that a preview names the field.
struct Rules : InputRules {
  void checkName(const std::string& name, const char* path, size_t longest) {
    require(
        isName(name, longest), path,
        fmt::format(
            "EKS takes up to {} letters, digits, dashes and underscores here, the first a letter or a digit",
            longest));
  }

  void checkLaunchTemplate() {
    const JsonView launch = block["launchTemplate"];
    if (!launch.isObject()) return;
    require(launch.contains("id") || launch.contains("name"), "eks.launchTemplate.id",
            "is missing. Give the template's id or its name");
    require(parseInteger(launch["version"].text()).value_or(0) > 0, "eks.launchTemplate.version",
            "must be a number, since EKS resolves $Latest and $Default only once. Pass the template's "
            "latestVersion");
    for (const char* key : {"diskSize", "remoteAccess"}) {
      require(member(block, key).empty(), std::string("eks.") + key,
              "cannot be set beside launchTemplate. Set it in the template");
    }
  }

  void checkTags() {
    const Labels tags = block["tags"].textMap();
    require(tags.size() <= mostUserTags, "eks.tags",
            fmt::format("has {} entries; with our own, EKS has room for {}", tags.size(), mostUserTags));
    for (const auto& tag : tags) {
      require(!PoolMarks::ownsLabel(tag.first) && !lowerCase(tag.first).starts_with("aws:"),
              "eks.tags." + tag.first,
              "keys under safenodepool/ and aws: are reserved. Choose another prefix");
    }
  }

  void checkBlock() {
    require(isHostLabel(block["region"].text()), "eks.region",
            "must be a region's name, such as eu-central-1");
    checkName(block["clusterName"].text(), "eks.clusterName", longestClusterName);
    const std::string& role = block["nodeRoleArn"].text();
    require(role.starts_with("arn:") && role.find(":role/") != std::string::npos, "eks.nodeRoleArn",
            "must be a role's ARN, such as arn:aws:iam::111122223333:role/nodes");
    require(!block["subnetIds"].items().empty(), "eks.subnetIds", "needs at least one subnet");
    require(member(block, "updateConfig").size() < 2, "eks.updateConfig",
            "takes maxUnavailable or maxUnavailablePercentage, not both");
    checkLaunchTemplate();
    checkTags();
  }

  void checkSpec(const PoolSpec& spec) {
    checkName(spec.name, "name", longestName);
    for (const auto& label : spec.machines.labels) {
      const std::string path = "labels." + label.first;
      if (auto problem = kubeletLabelProblem(label.first)) problems.push_back({path, *problem});
      require(!label.first.starts_with("eks.amazonaws.com/"), path, "is set by EKS");
      require(label.first.size() <= longestName, path, "EKS allows 63 characters in a key, with its prefix");
      require(!label.second.empty(), path, R"(has no value, and EKS needs one. Give it one, such as "true")");
    }
    for (const auto& taint : spec.machines.taints) {
      require(taint.key.size() <= longestName, "taints",
              fmt::format("\"{}\" is longer than the 63 characters that EKS allows", taint.key));
    }
  }

  JsonView block;
};

class EksBackend final : public Backend {
 public:
  std::string key() const override { return "eks"; }
  std::vector<std::string> locationKeys() const override { return {"region", "clusterName"}; }
  std::vector<std::string> labelDomains() const override { return {"k8s.aws", "amazonaws.com"}; }
  BlockFields fieldsOf(JsonView block) const override { return fieldsOfBlock(block); }
  Fields boundsFields(int size, std::optional<int> maxSize) const override {
    return fieldsOfBounds(size, maxSize.value_or(size));
  }

  std::vector<InputProblem> validate(JsonView block, const PoolSpec& spec) const override {
    Rules rules{{}, block};
    rules.checkBlock();
    rules.checkSpec(spec);
    return std::move(rules.problems);
  }

  std::optional<ImportTarget> parseImportId(const std::string& id) const override {
    auto halves = split(trim(id), '@');
    for (const char* variable : {"AWS_REGION", "AWS_DEFAULT_REGION"}) {
      if (halves.size() == 1 && !environmentVariable(variable).empty())
        halves.push_back(environmentVariable(variable));
    }
    if (halves.empty() || halves.size() > 2) return std::nullopt;
    const auto names = split(halves[0], ':');
    if (names.size() != 2 || !isName(names[0], longestClusterName) || !isName(names[1], longestName))
      return std::nullopt;
    return ImportTarget{halves[0],
                        {{"clusterName", names[0]}, {"region", halves.size() == 2 ? halves[1] : ""}}};
  }

  Result<std::unique_ptr<Cloud>> connect(JsonView block, JsonView providerConfig, const std::string& account,
                                         const Context& context) const override {
    EksOptions options{block["clusterName"].text(), account, Declared::by(block)};
    // A fleet's stage gives `cluster`.
    if (options.clusterName.empty()) options.clusterName = block["cluster"].text();
    if (options.clusterName.empty()) return fail(ErrorKind::invalid, "eks.clusterName is missing");
    if (block["region"].text().empty()) {
      return fail(ErrorKind::invalid,
                  "eks.region is missing. An import id is <cluster>:<node group>@<region>");
    }
    const Settings settings{providerConfig["awsProfile"].text(), providerConfig["awsRoleArn"].text()};
    SNP_LET(authorities, findCaBundle(settings));
    auto api = std::make_unique<Api>(
        Wire(makeCurlTransport({.caCertificates = authorities}), block["region"].text(), context),
        [settings](const Wire& wire) { return findCredentials(wire, settings); });
    return std::make_unique<Eks>(std::move(api), std::move(options));
  }
};

}  // namespace

const Backend& backend() {
  static const EksBackend instance;
  return instance;
}

}  // namespace snp::eks
