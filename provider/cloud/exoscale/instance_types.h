#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cloud/exoscale/api.h"

namespace snp::exoscale {

struct InstanceType {
  std::string id;
  std::string family;
  std::string size;
  int64_t cpus = 0;
  int64_t memory = 0;
  int64_t gpus = 0;
  bool authorized = true;
  std::vector<std::string> zones;  // empty: not stated

  std::string name() const { return family + "." + size; }
  bool offeredIn(const std::string& zone) const;
};

// The catalogue, fetched once.
class InstanceTypes {
 public:
  InstanceTypes(Api& api, std::string zone) : api_(api), zone_(std::move(zone)) {}

  Result<std::string> nameOf(const std::string& id);
  // Where several have the name, the one that can be used here.
  Result<std::optional<InstanceType>> find(const std::string& name);
  // Fails on an unknown name.
  Result<InstanceType> require(const std::string& name);
  // "The nearest are a, b, c." among the usable ones. Call it after find().
  std::string suggestionFor(const std::string& name);

 private:
  Result<> load();
  bool usable(const InstanceType& type) const { return type.authorized && type.offeredIn(zone_); }

  Api& api_;
  std::string zone_;
  std::mutex mutex_;
  std::vector<InstanceType> types_;
};

}  // namespace snp::exoscale
