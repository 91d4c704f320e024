#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "kube/connect.h"
#include "resource/pool_state.h"
#include "resource/resource.h"

namespace snp {

// The layers below, as far as they act. Tests put their own in.
struct PoolOperations {
  std::function<decltype(snp::previewCreate)> previewCreate;
  std::function<decltype(snp::previewUpdate)> previewUpdate;
  std::function<decltype(snp::readPools)> readPools;
  std::function<decltype(snp::findUnfinishedWork)> findUnfinishedWork;
  std::function<decltype(snp::createPool)> createPool;
  std::function<decltype(snp::updatePool)> updatePool;
  std::function<decltype(snp::deletePools)> deletePools;
  std::function<decltype(snp::connectCluster)> connectCluster;
  std::function<decltype(snp::findDueWork)> findDueWork;
};

// Its id is the lineage. It replaces its own pool inside update().
class SafeNodePool final : public Resource {
 public:
  SafeNodePool(Backends backends, PoolOperations operations);

  std::string token() const override { return poolToken; }
  std::vector<std::string> sourcesOf(const std::string& stateKey) const override;

  Checked check(const EngineCall& call, const Json& inputs) override;
  Result<Diff> diff(const EngineCall& call, const Stored& stored, const Json& inputs) override;
  Result<Json> preview(const EngineCall& call, const std::optional<Stored>& stored,
                       const Json& inputs) override;
  Outcome create(const EngineCall& call, const Json& inputs) override;
  Result<std::optional<Reading>> read(const EngineCall& call, const Stored& stored) override;
  Outcome update(const EngineCall& call, const Stored& stored, const Json& inputs) override;
  Result<> remove(const EngineCall& call, const Stored& stored) override;

 private:
  // From one record to the next.
  struct Transition {
    std::string lineage;
    std::optional<PoolRecord> from;
    PoolRecord to;
  };

  Result<Transition> transition(const EngineCall& call, const std::optional<Stored>& stored,
                                const Json& inputs) const;
  Result<PoolPreview> askPreview(const EngineCall& call, Transition& step);
  // Says if the quota cannot hold this pool's extra machines beside those that were previewed before it.
  Result<> noteTurns(const EngineCall& call, Cloud& cloud, const PoolRequest& request, PoolPreview& preview);
  // A delete is given the old inputs, though the program that replaces the pool has its own checks and
  // window.
  void noteSteering(const EngineCall& call, const Json& inputs);
  void steerAsSuccessor(const EngineCall& call, RolloutSettings& settings);
  Result<Outcome> apply(const EngineCall& call, const std::optional<Stored>& stored,
                        const Json& inputs) const;
  Result<std::optional<Reading>> import(const EngineCall& call, const std::string& id) const;
  bool findsUnfinishedWork(const EngineCall& call, const PoolRecord& record,
                           const std::string& lineage) const;
  bool findsDueWork(const EngineCall& call, const PoolRecord& record, const std::string& lineage) const;
  Clients clientsOf(const EngineCall& call, const PoolRecord& record, Cloud& cloud) const;
  bool stillDeclared(const EngineCall& call, const PoolRecord& record);

  Backends backends_;
  PoolOperations operations_;
  std::mutex mutex_;
  // By address: the cluster that check() saw, until create() has made a pool there. An engine does not say
  // that a delete is the first half of a replacement, but this shows it.
  std::map<std::string, Labels> declared_;
  // The clusters in which a create() failed. With --continue-on-error, a renamed pool's delete follows that.
  std::set<Labels> failedCreates_;
  std::map<std::string, RolloutSettings> steering_;  // by address, as the program has it now
  std::map<Labels, std::map<std::string, int>>
      extraMachines_;  // of the previews, by cluster and resource name
};

}  // namespace snp
