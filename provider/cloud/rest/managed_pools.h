#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>

#include "cloud/autoscaling.h"
#include "cloud/cloud.h"
#include "cloud/rest/api.h"

namespace snp::rest {

// A pool, and the API's object that it was read from.
struct Listed {
  Json object;
  Pool pool;
};

// The pools of a cloud that would drain a pool by itself if its template changed, so that a template is
// written only once. A subclass words the requests, and this class sends them: each right after a fresh look.
class ManagedPools : public Cloud {
 public:
  Result<std::vector<Pool>> pools() override;
  // The clouds' controllers register single nodes, and follow them.
  Result<std::vector<BalancerTarget>> balancers() override { return {}; }

  Result<Findings> check(const PoolSpec& spec, const ExtraCapacity& extra) override;

  Result<Pool> createPool(const PoolSpec& spec, const PoolMarks& marks) override;
  Result<> updatePool(const Pool& present, const Pool& wanted) override;
  Result<> growPool(const Pool& pool, int size) override;
  Result<RemovalAnswer> removeMachines(const Clearance& clearance) override;
  Result<RemovalAnswer> deletePool(const Clearance& clearance) override;

 protected:
  using NextRequest = Result<std::optional<Request>>;

  explicit ManagedPools(std::unique_ptr<Api> api) : api_(std::move(api)) {}

  // For these two, `notFound` means that the cluster is gone.
  virtual Result<Json> cluster() = 0;
  virtual Result<std::vector<Json>> listObjects() = 0;
  virtual Result<Json> readObject(const std::string& poolId) = 0;
  virtual Result<Pool> poolOf(const Json& object) = 0;

  // What the cloud would refuse of new machines.
  virtual Result<Findings> checkNewMachines(const PoolSpec& spec, const ExtraCapacity& extra,
                                            const Json& cluster, const std::vector<Pool>& pools) = 0;
  virtual Findings checkAutoUpgrade(const PoolSpec& spec, JsonView cluster) const = 0;

  // It may ask for fewer machines than the spec's size. The pool then grows.
  virtual Result<Request> creation(const PoolSpec& spec, const PoolMarks& marks) = 0;
  // The next write towards the target's marks, logical name, live fields and size, which is never lower.
  virtual NextRequest nextWrite(const Listed& found, const Pool& target) = 0;
  virtual std::vector<Request> removals(const Listed& found, const std::vector<Machine>& machines) = 0;
  virtual Request deletion(const Listed& found, Intent intent) = 0;
  // Waits for the end of the operation that the reply names, if any.
  virtual Result<> awaitOperation(const Request& request, const HttpResponse& response) = 0;
  virtual bool growsBesideAutoscaler() const { return false; }

  Api& api() { return *api_; }
  WallTime now() const { return api_->context().clock.wallNow(); }
  Result<> poll(const std::string& waitingFor, const std::function<Result<bool>()>& isDone);

 private:
  // `notFound` also if another pool has taken its name.
  Result<Listed> lookAt(const Pool& pool);
  // Sends what `next` gives until it gives nothing. Its error `conflict` means that the pool is busy.
  Result<> converge(const std::string& poolName, const std::function<NextRequest()>& next);
  Result<> change(const Pool& pool, const std::function<void(Pool& target)>& edit);
  Result<> setBounds(const Pool& pool, std::optional<Bounds> bounds);
  Result<std::vector<Machine>> machinesAmong(const Pool& pool, const Names& ids);

  std::unique_ptr<Api> api_;
};

// "create pool workers".
std::string about(std::string_view verb, const std::string& poolName);

}  // namespace snp::rest
