#pragma once

#include <map>

#include "cloud/rest/managed_pools.h"

namespace snp::gke {

struct Place {
  std::string project;
  std::string location;
  std::string cluster;
};

struct Endpoints {
  std::string container;
  std::string compute;
};

// The node pools of one Standard cluster. gke.cpp and gke_check.cpp each hold a part.
class Gke final : public rest::ManagedPools {
 public:
  Gke(std::unique_ptr<rest::Api> api, Endpoints endpoints, Place place, Fields declared)
      : ManagedPools(std::move(api)),
        endpoints_(std::move(endpoints)),
        place_(std::move(place)),
        declared_(std::move(declared)) {}

  // A list takes a request for each zone of each pool.
  CloudAbilities abilities() const override { return {.listInterval = 5s}; }
  // Each request names the project, so no other account's cluster can be taken for this one.
  Result<std::string> account() override { return ""; }
  Result<Version> controlPlaneVersion() override;
  Result<Secret> mintKubeconfig() override;
  Result<std::vector<Machine>> machines(const Pool& pool) override;
  Result<NodeForecast> forecast(const PoolSpec& spec) override;

 private:
  // A pool has one managed instance group in each of its zones.
  struct Group {
    std::string project;
    std::string zone;
    std::string name;
    int size = 0;
    std::string baseName{};  // with which its machines' names start
  };

  Result<Json> cluster() override;
  Result<std::vector<Json>> listObjects() override;
  Result<Json> readObject(const std::string& poolId) override;
  Result<Pool> poolOf(const Json& object) override;
  Result<Findings> checkNewMachines(const PoolSpec& spec, const ExtraCapacity& extra, const Json& cluster,
                                    const std::vector<Pool>& pools) override;
  Findings checkAutoUpgrade(const PoolSpec& spec, JsonView cluster) const override;
  Result<rest::Request> creation(const PoolSpec& spec, const PoolMarks& marks) override;
  NextRequest nextWrite(const rest::Listed& found, const Pool& target) override;
  std::vector<rest::Request> removals(const rest::Listed& found,
                                      const std::vector<Machine>& machines) override;
  rest::Request deletion(const rest::Listed& found, Intent intent) override;
  Result<> awaitOperation(const rest::Request& request, const HttpResponse& response) override;
  bool growsBesideAutoscaler() const override { return true; }

  std::string locationUrl() const;
  std::string clusterUrl() const;
  std::string urlOf(const std::string& poolId) const;
  std::string zoneUrl(const std::string& project, const std::string& zone) const;
  std::string urlOf(const Group& group) const;
  static std::vector<Group> groupsOf(JsonView nodePool);
  Result<std::vector<Group>> withSizes(JsonView nodePool);
  // By zone, the machines of the pools with that logical name, but for one pool's.
  Result<std::map<std::string, int>> machinesByZone(const std::string& logicalName,
                                                    const std::string& exceptPool);
  NextRequest nextGrowth(const rest::Listed& found, int size);

  Result<> nameOwnGpus(const MachineTemplate& machines, const std::string& zone, Json& nodePool);
  Result<Json> machineType(const MachineTemplate& machines, const std::string& zone);
  Result<Findings> checkQuotas(const PoolSpec& spec, const ExtraCapacity& extra, const std::vector<Pool>& old,
                               const std::string& zone);

  Endpoints endpoints_;
  Place place_;
  Fields declared_;  // the block's open fields
};

rest::Dialect dialect();

}  // namespace snp::gke
