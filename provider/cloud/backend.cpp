#include "cloud/backend.h"

#include <algorithm>
#include <iterator>

#include "cloud/autoscaling.h"
#include "cloud/names.h"

namespace snp {

void InputRules::checkLabels(const Labels& labels, std::string_view cloudDomain) {
  for (const auto& [key, value] : labels) {
    if (auto problem = kubeletLabelProblem(key)) problems.push_back({"labels." + key, *problem});
    require(!key.starts_with(fmt::format("{}/", cloudDomain)), "labels." + key,
            "is the cloud's to set. Choose another prefix");
  }
}

Labels Backend::locationOf(JsonView block) const {
  Labels location;
  for (const auto& key : locationKeys()) {
    if (block.contains(key)) location[key] = block[key].text();
  }
  return location;
}

Fields Backend::boundsFields(int size, std::optional<int> maxSize) const {
  return maxSize.value_or(0) == 0 ? Fields{} : withBounds({}, Bounds{size, maxSize.value_or(0)});
}

std::vector<std::string> labelDomainsOfClouds() {
  std::vector<std::string> domains;
  for (const Backend* backend : backends())
    std::ranges::move(backend->labelDomains(), std::back_inserter(domains));
  return domains;
}

}  // namespace snp
