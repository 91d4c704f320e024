#pragma once

#include "simulator/process.h"

namespace snp::sim {

// One process's connection to the world's API server, with a watch cache that lags.
class ModelCluster : public Cluster {
 public:
  ModelCluster(Process& process, World& world);

  Result<> load(Scope scope) override;
  Result<> follow() override;
  Result<> awaitChange(Duration patience) override;
  bool current() const override { return !watchesAreDown() && (process_.mishaps.silently || !inOutage()); }
  std::optional<ServerOutage> lastOutage() const override;
  const Snapshot& snapshot() const override { return cache_; }
  const Changes& changes() const override { return changes_; }
  Changes takeChanges() override;

  Result<> patchNode(const NodePatch& patch) override;
  Result<> patchPod(const PodPatch& patch, const Look& look) override;
  Result<> patchReadiness(const ReadinessPatch& patch, const Look& look) override;
  Result<EvictionAnswer> dryRunEviction(const PodName& pod) override;
  Result<EvictionAnswer> evict(const PodName& pod, const std::string& atVersion, const Look& look) override;
  Result<> deletePod(const PodName& pod, const Look& look) override;
  Result<> createPlaceholder(const Placeholder& placeholder) override;
  DryRunAnswer dryRun(const DryRun& write) override;
  void writeSideBySide(size_t count, size_t mostAtOnce, const std::function<bool(size_t)>& task) override;

  Result<std::optional<int>> replicasOf(const std::string&, const OwnerReference&) override {
    return std::nullopt;
  }
  Result<std::vector<Permission>> lacking(const std::vector<Permission>&) override { return {}; }
  Result<Routing> routing() override { return Routing{}; }
  Result<Table<Lease>> nodeLeases() override;
  Result<HttpResponse> callService(const ServiceAddress&, const HttpRequest& request,
                                   const Cancellation&) override {
    if (request.method == "POST") process_.hang();
    return world_.answerRequest(request);
  }
  Result<Version> version() override { return world_.controlPlane; }

  Result<std::optional<Lease>> readLease(const std::string& name) override;
  Result<Lease> writeLease(const Lease& lease) override;
  Result<> deleteLease(const Lease& lease) override;
  Result<std::vector<Document>> listDocuments() override;
  Result<std::optional<Document>> readDocument(const std::string& name) override;
  Result<Document> writeDocument(const Document& document) override;
  Result<> deleteDocument(const std::string& name) override;
  void announce(const Event&) override {}

 private:
  struct Stream {
    std::optional<size_t> next;  // none: not loaded
    Duration lag = 0s;
    Table<int64_t> readAt;  // the world's version when an object was last read directly
  };

  bool inOutage() const { return process_.mishaps.watchOutage.includes(process_.age()); }
  bool watchesAreDown() const;
  // These three retry for as long as the server is down, as the real client does.
  void awaitServer();
  Result<> read(Duration latency = 10ms);
  Result<> change(const std::string& what, const Look& look, const std::function<Result<>()>& apply);
  Result<> askOnce() const;
  Result<> reachLease();
  void noteOutage();
  // Returns whether there was any event.
  bool deliver();
  Stream& stream(Watch watch) { return streams_.at(static_cast<size_t>(watch)); }
  void setWithdrawn(const Pod& pod, bool withdrawn);
  bool hasTrait(const PodName& name, bool App::*trait);
  Pod* findPod(const PodName& name);
  template <class T>
  void reread(Watch watch, Table<T> Snapshot::*table, const std::string& key);

  Process& process_;
  World& world_;
  Snapshot cache_;
  Changes changes_;
  std::array<Stream, watchCount> streams_;
  bool following_ = false;
  Duration outagesKnownUntil_ = world_.now - process_.age();
  std::optional<ServerOutage> lastOutage_;
  std::optional<Duration> batchWasFreshAt_;  // writes that overlap are all sent at that moment
};

}  // namespace snp::sim
