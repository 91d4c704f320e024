#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "kube/announcer.h"
#include "kube/cache.h"
#include "kube/cluster.h"
#include "kube/kube_api.h"

namespace snp {

// A Cluster behind a real API server.
class ApiCluster final : public Cluster {
 public:
  explicit ApiCluster(std::unique_ptr<KubeApi> api, const WatchTiming& timing = {});

  Result<> load(Scope scope) override { return cache_.load(scope); }
  Result<> follow() override;
  Result<> awaitChange(Duration patience) override { return cache_.awaitChange(patience); }
  bool current() const override { return cache_.current(); }
  std::optional<ServerOutage> lastOutage() const override { return api_->lastOutage(); }
  const Snapshot& snapshot() const override { return cache_.snapshot(); }
  const Changes& changes() const override { return cache_.changes(); }
  Changes takeChanges() override { return cache_.store().takeChanges(); }

  // In api_cluster_moves.cpp.
  Result<> patchNode(const NodePatch& patch) override;
  Result<> patchPod(const PodPatch& patch, const Look& look) override;
  Result<> patchReadiness(const ReadinessPatch& patch, const Look& look) override;
  Result<EvictionAnswer> dryRunEviction(const PodName& pod) override;
  Result<EvictionAnswer> evict(const PodName& pod, const std::string& atVersion, const Look& look) override;
  Result<> deletePod(const PodName& pod, const Look& look) override;
  Result<> createPlaceholder(const Placeholder& placeholder) override;
  DryRunAnswer dryRun(const DryRun& write) override;  // in api_cluster_dry_runs.cpp
  void writeSideBySide(size_t count, size_t mostAtOnce, const std::function<bool(size_t)>& task) override;

  Result<std::optional<int>> replicasOf(const std::string& ns, const OwnerReference& owner) override;
  Result<std::vector<Permission>> lacking(const std::vector<Permission>& wanted) override;
  Result<Routing> routing() override;  // in api_cluster_routing.cpp
  Result<Version> version() override;
  std::string name() const override { return api_->clusterName(); }
  Result<Table<Lease>> nodeLeases() override;
  Result<HttpResponse> callService(const ServiceAddress& service, const HttpRequest& request,
                                   const Cancellation& stop) override;

  Result<std::optional<Lease>> readLease(const std::string& name) override;
  Result<Lease> writeLease(const Lease& lease) override;
  Result<> deleteLease(const Lease& lease) override;
  Result<std::vector<Document>> listDocuments() override;
  Result<std::optional<Document>> readDocument(const std::string& name) override;
  Result<Document> writeDocument(const Document& document) override;
  Result<> deleteDocument(const std::string& name) override;

  void announce(const Event& event) override { announcer_.announce(event); }

 private:
  struct Permitted {
    std::once_flag asked;
    bool answer = false;
  };

  // These put the server's answer in the snapshot.
  Result<Json> callOnNode(const std::string& name, const ApiRequest& request);
  Result<> writePod(const PodName& pod, ApiRequest request, const Look& look);
  // After a failed try that may have taken effect. Returns whether the pod has begun to stop, or is gone.
  Result<bool> hasStoppedAfter(const PodName& pod, const Error& failure);
  Result<bool> stillExists(const PodName& pod);
  void observe(const Kind& kind, const Json& object);
  void notePodTerminates(const PodName& pod);

  ApiRequest patchRequest(PodPatch patch) const;
  // Returns whether the server has refused a change of a pod's owners. Later patches leave that out.
  bool noteOwnerRefusal(const std::string& message);
  bool mayPlaceholderBeCritical(const Placeholder& placeholder);

  // In api_cluster_dry_runs.cpp.
  // For a pod whose eviction a webhook would count even in a dry run: the answer that its budgets' status
  // gives.
  std::optional<EvictionAnswer> answerWithoutDryRun(const PodName& name);
  bool isPermitted(const Permission& permission);
  bool isPermittedIn(const std::string& ns, Permission permission);
  bool mayReviewConstraints(const std::string& ns);
  void checkConfig(const std::string& ns, JsonView pod, DryRunAnswer& answer);
  DryRunAnswer rehearse(const Replacement& replacement);
  DryRunAnswer rehearse(const Eviction& eviction);
  DryRunAnswer rehearse(const PodPatch& patch);
  DryRunAnswer rehearse(const ReadinessPatch& patch);
  DryRunAnswer rehearse(const NodePatch& patch);
  DryRunAnswer rehearse(const Placeholder& placeholder);

  // None if the kind has no scale, or we may not know.
  // Of the owner's /scale, or of the owner itself if it has none.
  Result<std::optional<std::string>> ownerPath(const std::string& ns, const OwnerReference& owner);

  std::unique_ptr<KubeApi> api_;
  Cache cache_;
  Announcer announcer_;
  // For the tasks of writeSideBySide().
  std::mutex cacheMutex_;
  std::mutex placeholderMutex_;
  std::mutex discoveryMutex_;
  std::mutex permissionsMutex_;
  Table<Permitted> permitted_;  // by verb, resource and namespace
  std::atomic<bool> ownersAreFixed_ = false;
  Table<std::string> discovered_;  // the server's reply, by apiVersion
};

}  // namespace snp
