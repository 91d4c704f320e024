#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "kube/cluster.h"
#include "kube/spec_pool.h"
#include "model_time.h"

namespace snp::scale {

// A model of a cluster with 30 pods on each node. Unlike the simulation's, it has no faults and no lag, and
// each of its events costs the same at any size. Its only copy of the objects is the provider's snapshot.
class LargeCluster : public Cluster {
 public:
  static constexpr int movingPodsPerNode = 28;

  // Its pods run on the nodes of this pool.
  LargeCluster(ModelTime& time, const std::string& poolId, int nodes);

  static std::string nodeName(const std::string& poolId, int index);
  // These take a minute to join, and get all later pods.
  void addNodes(const std::string& poolId, int count, const Labels& labels);
  void removeNodes(const std::string& poolId, int count);
  // Makes one of the replacements ready or unready.
  void setReady(size_t replacement, bool ready);
  size_t replacements() const { return replacements_.size(); }

  bool replacementsTurnReady = true;
  // Runs in place of a wait for which nothing is due, if set.
  std::function<void()> whenIdle;
  std::function<void()> beforeWait;  // its time is the model's

  Result<> load(Scope scope) override;
  Result<> follow() override { return {}; }
  Result<> awaitChange(Duration patience) override;
  bool current() const override { return true; }
  std::optional<ServerOutage> lastOutage() const override { return std::nullopt; }
  const Snapshot& snapshot() const override { return snapshot_; }
  const Changes& changes() const override { return changes_; }
  Changes takeChanges() override { return std::exchange(changes_, {}); }

  Result<> patchNode(const NodePatch& patch) override;
  Result<> patchPod(const PodPatch& patch, const Look& /*look*/) override;
  Result<> patchReadiness(const ReadinessPatch& patch, const Look& /*look*/) override;
  DryRunAnswer dryRun(const DryRun&) override { return {DryRunAnswer::Kind::allowed}; }
  Result<EvictionAnswer> dryRunEviction(const PodName& name) override;
  Result<EvictionAnswer> evict(const PodName& name, const std::string& atVersion,
                               const Look& /*look*/) override;
  Result<> deletePod(const PodName&, const Look& /*look*/) override {
    return fail(ErrorKind::invalid, "no pod needs deleting");
  }
  Result<> createPlaceholder(const Placeholder&) override {
    return fail(ErrorKind::invalid, "no pod needs a placeholder");
  }
  void writeSideBySide(size_t count, size_t mostAtOnce, const std::function<bool(size_t)>& task) override;

  Result<std::optional<int>> replicasOf(const std::string&, const OwnerReference&) override {
    return std::nullopt;
  }
  Result<std::vector<Permission>> lacking(const std::vector<Permission>&) override { return {}; }
  Result<Routing> routing() override { return Routing{}; }
  Result<Version> version() override { return Version{1, 34, 0}; }
  Result<Table<Lease>> nodeLeases() override;
  Result<HttpResponse> callService(const ServiceAddress&, const HttpRequest&, const Cancellation&) override {
    return fail(ErrorKind::unavailable, "this cluster runs no Service");
  }

  Result<std::optional<Lease>> readLease(const std::string&) override { return lease_; }
  Result<Lease> writeLease(const Lease& lease) override;
  Result<> deleteLease(const Lease&) override { return {}; }
  Result<std::vector<Document>> listDocuments() override { return {}; }
  Result<std::optional<Document>> readDocument(const std::string&) override { return record_; }
  Result<Document> writeDocument(const Document& document) override { return record_.emplace(document); }
  Result<> deleteDocument(const std::string&) override { return {}; }
  void announce(const Event&) override {}

 private:
  Controller& addController(const std::string& kind, const std::string& ns, const std::string& name);
  void addDeployment(int number, const std::string& poolId, int nodes);
  void addNode(const std::string& name, const Labels& labels);
  Pod& addPod(const Controller& owner, const Labels& labels, std::shared_ptr<const PodSpec> spec);
  void replace(const std::string& key);
  void setReady(Pod& pod, bool ready);
  // Counts for the pod's budget, and has its controllers write their status.
  void countHealthy(const Pod& pod, int change);
  void list(const Pod& pod, bool ready);
  void after(Duration delay, std::function<void()> task);
  void runDueTasks();

  ModelTime& time_;
  SpecPool specs_;  // as the real cache has
  Snapshot snapshot_;
  Changes changes_;
  std::multimap<Instant, std::function<void()>> tasks_;
  std::vector<std::string> daemonSets_;    // uids
  std::vector<std::string> replacements_;  // keys, if they do not turn ready by themselves
  std::string newestPool_;
  int newNodes_ = 1;
  int scheduled_ = 0;
  int64_t lastNumber_ = 0;
  std::optional<Lease> lease_;
  std::optional<Document> record_;
};

}  // namespace snp::scale
