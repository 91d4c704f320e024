#include "cloud/management/block.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/names.h"

namespace snp::management {
namespace {

// A pool's name becomes a label's value, of at most 63 characters, and a second pool adds six.
constexpr size_t longestPoolName = 57;

bool isObjectName(const std::string& name) {
  return !name.empty() && !name.ends_with('.') && std::ranges::all_of(split(name, '.'), isHostLabel);
}

}  // namespace

std::vector<InputProblem> ManagementBackend::validate(JsonView block, const PoolSpec& spec) const {
  InputRules rules{validateOwn(block, spec)};
  const std::string nameRule = "must be a Kubernetes name: lower-case letters, digits and inner dashes";
  rules.require(isHostLabel(block["namespace"].text()), key() + ".namespace", nameRule);
  rules.require(isObjectName(block["clusterName"].text()), key() + ".clusterName", nameRule);
  rules.require(isObjectName(spec.name) && spec.name.size() <= longestPoolName, "name",
                fmt::format("{}, at most {} in all", nameRule, longestPoolName));
  return std::move(rules.problems);
}

std::optional<ImportTarget> ManagementBackend::parseImportId(const std::string& id) const {
  const auto halves = split(trim(id), '@');
  if (halves.size() != 2 || halves[1] != key()) return std::nullopt;
  const auto names = split(halves[0], '/');
  if (names.size() != 3 || !std::ranges::all_of(names, isObjectName)) return std::nullopt;
  return ImportTarget{names[2], {{"namespace", names[0]}, {"clusterName", names[1]}}};
}

Result<std::unique_ptr<Cloud>> ManagementBackend::connect(JsonView block, JsonView /*providerConfig*/,
                                                          const std::string& account,
                                                          const Context& context) const {
  Place place{block["namespace"].text(), block["clusterName"].text(), account};
  // With no namespace, a request would reach into all of them.
  if (place.ns.empty() || place.cluster.empty()) {
    return fail(ErrorKind::invalid, "{} needs a namespace and a clusterName", key());
  }
  SNP_LET(management, ManagementCluster::connect(block, context));
  return open(std::move(management), std::move(place));
}

}  // namespace snp::management
