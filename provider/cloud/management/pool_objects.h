#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cloud/cloud.h"
#include "cloud/field_rules.h"
#include "cloud/management/management_cluster.h"

namespace snp::management {

// The workload cluster, as its management cluster knows it.
struct Place {
  std::string ns;
  std::string cluster;
  std::string recordedAccount;
};

// Pools that are objects in a management cluster, where a controller makes their machines. That controller
// replaces machines by itself when a pool's template changes, so a template is written only once.
class PoolObjects : public Cloud {
 public:
  CloudAbilities abilities() const override { return {.cannotRoll = kind_.cannotRoll}; }
  Result<std::string> account() override;
  Result<std::vector<Pool>> pools() override;
  Result<std::vector<BalancerTarget>> balancers() override { return {}; }
  Result<Findings> check(const PoolSpec& spec, const ExtraCapacity& extra) override;

  Result<Pool> createPool(const PoolSpec& spec, const PoolMarks& marks) override;
  Result<> updatePool(const Pool& present, const Pool& wanted) override;
  Result<> growPool(const Pool& pool, int size) override;
  Result<RemovalAnswer> removeMachines(const Clearance& clearance) override;
  Result<RemovalAnswer> deletePool(const Clearance& clearance) override;

 protected:
  struct Kind {
    std::string block;     // "clusterApi"
    std::string name;      // "MachineDeployment"
    std::string resource;  // "machinedeployments"
    std::string cannotRoll;
  };

  PoolObjects(Kind kind, ManagementCluster management, Place place);

  virtual Result<std::string> apiVersion() = 0;
  // The Cluster or HostedCluster.
  virtual Result<Json> clusterObject() = 0;
  // Fills in the size, template, live fields and problem.
  virtual Result<> readSpec(JsonView object, Pool& pool) = 0;
  // Writes a new object's spec. Its metadata is there.
  virtual Result<> writeSpec(const PoolSpec& spec, Json& object) = 0;
  virtual void writeInPlace(const Pool& present, const Pool& wanted, Json& object) const = 0;
  virtual void writeSize(int size, Json& object) const;
  // What would keep new machines from coming.
  virtual Result<Findings> checkMachines(const PoolSpec& spec, JsonView cluster) = 0;
  // What else would be lost with this old pool's object.
  virtual Result<Findings> checkSuccession(JsonView /*old*/, const PoolSpec& /*spec*/) { return {}; }
  // The pointers of an object's settings that no block can declare.
  virtual std::vector<std::string> undeclarable(const Json& object) const = 0;

  Result<std::vector<Json>> objects();
  // Asks the workload cluster itself.
  Result<Version> workloadVersion();
  // For something that the same apply may be about to create.
  Finding notYet(FindingCode code, std::string subject, std::string cause, std::string wayOn,
                 const std::string& field) const;
  ManagementCluster& management() { return management_; }
  const Place& place() const { return place_; }

 private:
  Result<std::string> pathOf(const std::string& name);
  Result<Pool> poolOf(JsonView object);
  Result<> confirmManagementCluster(const std::vector<Json>& found);
  Result<> noteManagementCluster(Json& object);
  Result<Json> draft(const PoolSpec& spec, const PoolMarks& marks);
  Result<Json> createOnce(const Json& object);
  Result<Json> fetchForWrite(const Pool& pool);
  Result<> edit(const Pool& pool, const std::function<Result<>(Json& object)>& change);
  Result<> awaitGone(const Pool& pool, const std::string& uid);
  Result<Findings> rehearseCreation(const PoolSpec& spec);
  Result<Findings> checkWhatIsLost(const PoolSpec& spec);

  Kind kind_;
  ManagementCluster management_;
  Place place_;
  bool preview_;
};

// For a new pool, which gets them last: an autoscaler would take its nodes while they are still empty.
Fields withoutAutoScaling(Fields liveFields);
// "Type: message" of the first of these conditions that is False and says why.
std::string firstComplaint(JsonView object, const std::vector<std::string>& types);

}  // namespace snp::management
