#include "fleet/look.h"

#include <algorithm>

#include "base/threads.h"
#include "fleet/gate_log.h"
#include "fleet/pool_view.h"

namespace snp::fleet {
namespace {

struct Access {
  std::unique_ptr<Cloud> cloud;  // null with only a kubeconfig
  std::unique_ptr<Cluster> cluster;
};

Result<Access> reach(const Member& member, const Context& context) {
  Access access;
  KubeconfigSource source = member.kubeconfig;
  if (member.connectCloud) {
    SNP_LET(cloud, member.connectCloud({}, context));
    SNP_TRY(cloud->controlPlaneVersion());
    access.cloud = std::move(cloud);
    source.mint = [minter = access.cloud.get()] { return minter->mintKubeconfig(); };
  }
  auto cluster = connectCluster(source, context);
  // Only the cloud can say that a cluster does not exist; a missing file cannot.
  if (!cluster) return fail(Error{ErrorKind::failed, cluster.error().message});
  access.cluster = std::move(*cluster);
  return access;
}

Result<std::vector<Record>> poolRecords(Cluster& cluster) {
  SNP_LET(documents, cluster.listDocuments());
  std::vector<Record> records;
  for (const auto& document : documents) {
    SNP_LET(record, decodeRecord(document));
    if (!record.backend.empty()) records.push_back(std::move(record));
  }
  return records;
}

Result<std::vector<PoolView>> poolsInCloud(const Member& member, const Access& access,
                                           std::vector<Record> records, const Context& context) {
  // A pool that has lost its record cannot drift, but its version and health still count.
  SNP_LET(pools, access.cloud->pools());
  for (const auto& pool : pools) {
    if (!pool.marks.lineage.empty() && std::ranges::count(records, pool.marks.lineage, &Record::lineage) == 0)
      records.push_back({pool.marks.lineage, pool.name});
  }
  std::vector<PoolView> views;
  for (const auto& record : records) {
    SNP_LET(cloud, member.connectCloud(record.applied.value_or(PoolSpec{}), context));
    SNP_LET(found, takeInventory(*cloud, {.lineage = record.lineage, .poolId = record.poolId}));
    if (found.ownPools.empty() && isHistory(record, found.allPools)) continue;
    views.push_back(viewInCloud(record, found, access.cluster->snapshot(), context.clock.wallNow()));
  }
  return views;
}

std::vector<PoolView> poolsByNodes(const std::vector<Record>& records, const Snapshot& snapshot) {
  std::vector<PoolView> views;
  for (const auto& record : records) {
    if (!isHistory(record, records)) views.push_back(viewByNodes(record, snapshot));
  }
  return views;
}

Result<> fill(ClusterView& view, const Member& member, const Access& access, const Context& context) {
  Cluster& cluster = *access.cluster;
  SNP_LET(log, readGateLog(cluster));
  view.approved = idsIn(log, Entry::change);
  SNP_LET(records, poolRecords(cluster));
  SNP_TRY(cluster.load(Cluster::Scope::nodes));
  SNP_LET(pools, access.cloud ? poolsInCloud(member, access, records, context)
                              : poolsByNodes(records, cluster.snapshot()));
  const Names accepted = idsIn(log, Entry::drift);
  for (auto& pool : pools) {
    const bool gone = !pool.drift.empty() && pool.drift.front().field == "pool";
    std::erase_if(pool.drift, [&](const Drift& drift) { return accepted.contains(drift.id); });
    if (!gone || !pool.drift.empty()) view.pools.push_back(std::move(pool));
  }
  return {};
}

ClusterView lookAt(const Member& member, const Context& context) {
  ClusterView view = member.blank;
  const auto access = reach(member, context);
  const Result<> read = access ? fill(view, member, *access, context) : fail(access.error());
  if (read) return view;
  view.reach =
      failedWith(access, ErrorKind::notFound) ? ClusterView::Reach::absent : ClusterView::Reach::unreadable;
  view.problem = read.error().message;
  if (view.problem.ends_with('.')) view.problem.pop_back();
  return view;
}

}  // namespace

Report look(const std::vector<Member>& members, const Context& context) {
  Context brief = context;
  brief.impatient = true;
  Report report(members.size());
  runSideBySide(members.size(), [&](size_t index) {
    report[index] = lookAt(members[index], brief);
    return true;
  });
  return report;
}

Result<> recordSkip(const Member& member, const std::string& changeId, const std::string& text,
                    const Context& context) {
  Context brief = context;
  brief.impatient = true;
  SNP_LET(access, reach(member, brief));
  return addToGateLog(*access.cluster, Entry::skip, changeId, text, context.clock.wallNow());
}

}  // namespace snp::fleet
