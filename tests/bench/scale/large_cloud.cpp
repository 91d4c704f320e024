#include "large_cloud.h"

#include <algorithm>

#include "model/keys.h"

namespace snp::scale {

Result<std::vector<Machine>> LargeCloud::machines(const Pool& pool) {
  const ModelTime::InModel inModel(time_);
  std::vector<Machine> machines;
  for (int index = 0; index < pool.size; ++index) {
    const std::string name = LargeCluster::nodeName(pool.id, index);
    machines.push_back({.id = name, .nodeName = name, .providerId = "model://" + name});
  }
  return machines;
}

Result<Pool> LargeCloud::createPool(const PoolSpec& spec, const PoolMarks& marks) {
  const ModelTime::InModel inModel(time_);
  cluster_.addNodes("new", spec.size, {{keys::pool, spec.logicalName}});
  return pools_.emplace_back(Pool{.id = "new",
                                  .name = spec.name,
                                  .logicalName = spec.logicalName,
                                  .size = spec.size,
                                  .marks = marks,
                                  .machines = spec.machines});
}

Result<> LargeCloud::updatePool(const Pool& present, const Pool& wanted) {
  *std::ranges::find(pools_, present.id, &Pool::id) = wanted;
  return {};
}

Result<RemovalAnswer> LargeCloud::deletePool(const Clearance& clearance) {
  const Pool& pool = clearance.pool();
  cluster_.removeNodes(pool.id, pool.size);
  std::erase_if(pools_, [&](const Pool& other) { return other.id == pool.id; });
  return RemovalAnswer{};
}

}  // namespace snp::scale
