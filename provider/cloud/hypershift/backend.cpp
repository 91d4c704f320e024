#include "cloud/hypershift/backend.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/hypershift/node_pools.h"
#include "cloud/management/block.h"

namespace snp::hypershift {
namespace {

// A label travels to its Node as a Machine's label, with this before its key.
constexpr const char* carrierPrefix = "managed.hypershift.openshift.io.";

class HypershiftBackend final : public management::ManagementBackend {
 public:
  std::string key() const override { return "hypershift"; }
  std::vector<std::string> labelDomains() const override { return {"openshift.io"}; }
  std::string poolIdLabel() const override { return nodePoolLabel; }
  BlockFields fieldsOf(JsonView block) const override { return fieldsOfBlock(block); }

 private:
  std::vector<InputProblem> validateOwn(JsonView block, const PoolSpec& spec) const override {
    std::vector<InputProblem> problems;
    const JsonView platform = block["platform"];
    const std::string& type = platform["type"].text();
    for (const std::string part : {"aws", "kubevirt", "agent"}) {
      if (type.empty() || !platform.contains(part) || part == lowerCase(type)) continue;
      problems.push_back({"hypershift.platform." + part, "does not go with the type " + type});
    }
    if (type == "AWS" && !platform.contains("aws")) {
      problems.push_back({"hypershift.platform.aws", "is required for the type AWS"});
    }
    if (!type.empty() && type != "AWS" && spec.size == 0 && spec.maxSize.value_or(0) > 0) {
      problems.push_back(
          {"size", "must be at least 1 with maxSize: this platform cannot scale up from zero"});
    }
    for (const auto& label : spec.machines.labels) {
      const std::string path = "labels." + label.first;
      if (label.first == nodePoolLabel) problems.push_back({path, "is set by HyperShift"});
      if (labelKeyProblem(carrierPrefix + label.first)) {
        problems.push_back({path,
                            "is too long for HyperShift to pass on. Without a prefix, use at most 31 "
                            "characters"});
      }
    }
    return problems;
  }

  std::unique_ptr<Cloud> open(management::ManagementCluster cluster, management::Place place) const override {
    return std::make_unique<NodePools>(std::move(cluster), std::move(place));
  }
};

}  // namespace

const Backend& backend() {
  static const HypershiftBackend instance;
  return instance;
}

}  // namespace snp::hypershift
