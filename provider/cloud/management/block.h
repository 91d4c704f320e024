#pragma once

#include <string>
#include <vector>

#include "cloud/backend.h"
#include "cloud/management/pool_objects.h"

namespace snp::management {

// What the blocks of pools in a management cluster have in common.
class ManagementBackend : public Backend {
 public:
  std::vector<std::string> locationKeys() const override { return {"namespace", "clusterName"}; }

  std::vector<InputProblem> validate(JsonView block, const PoolSpec& spec) const override;
  // "<namespace>/<cluster>/<pool>@<key>".
  std::optional<ImportTarget> parseImportId(const std::string& id) const override;
  Result<std::unique_ptr<Cloud>> connect(JsonView block, JsonView providerConfig, const std::string& account,
                                         const Context& context) const override;

 protected:
  virtual std::vector<InputProblem> validateOwn(JsonView block, const PoolSpec& spec) const = 0;
  virtual std::unique_ptr<Cloud> open(ManagementCluster management, Place place) const = 0;
};

}  // namespace snp::management
