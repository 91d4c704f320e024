#include "rollout/undo.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/account.h"
#include "cloud/backend.h"
#include "cloud/fields.h"
#include "rollout/blue_green.h"
#include "rollout/change/next.h"
#include "rollout/node_move.h"
#include "rollout/preflight.h"
#include "rollout/record/migration.h"
#include "rollout/rolling.h"
#include "rollout/steps/steps.h"
#include "rollout/steps/stop.h"

namespace snp {
namespace {

constexpr const char* undone = "Undone by `safenodepool undo`.";

Result<> checkWayBack(const Inventory& inventory, const PoolRequest& request) {
  const PoolWithMachines* old = inventory.find(request.poolId);
  if (old != nullptr && old->canStay()) return {};
  return fail(ErrorKind::blocked,
              "there is no old pool to go back to{}. Apply again to finish, or destroy the resource.",
              old != nullptr ? ", since the cloud may have been asked to delete it" : "");
}

Result<> goBack(PoolRun& pools) {
  const PoolRequest& request = pools.request();
  SNP_TRY(checkWayBack(pools.inventory(), request));
  const Pool present = pools.inventory().find(request.poolId)->pool;
  SNP_TRY(goBackToPool(pools, present.id, pools.inventory().sizeFor(request.spec)));
  if (present.isRolling()) {
    SNP_LET(own, pools.ownPool(present.id));
    SNP_TRY(noteOrigins(pools, present.id));
    Pool before = pools.comparer().conformed(own.pool);
    before.size = request.spec.sizeFrom(present.marks.baseSize.value_or(present.size));
    // Every old machine is still there, so all others are new, whoever asked for them.
    if (present.marks.stage == Stage::canary) {
      const auto old =
          std::ssize(own.machines) - std::ssize(pools.comparer().outdated(own, pools.snapshot()));
      before.size = std::min(before.size, request.spec.sizeFrom(static_cast<int>(old)));
    }
    SNP_TRY(backOutOfRolling(pools, before));
    SNP_LET(after, pools.ownPool(present.id));
    if (const auto mixed = pools.comparer().outdated(after, pools.snapshot()); !mixed.empty()) {
      return fail(ErrorKind::blocked,
                  "every node is open again, but {} had already replaced old ones. Apply either config to "
                  "make all alike.",
                  counted(std::ssize(mixed), "new machine"));
    }
  }
  return finish(pools, present.id, Ending::undone, undone);
}

Result<std::unique_ptr<Run>> resume(const UndoRequest& request, Cluster& cluster, const Leftover& leftover) {
  Record identity = leftover.record.value_or(Record{leftover.lineage});
  identity.history.clear();
  SNP_LET(run,
          Run::begin(request.context, cluster, request.settings, identity, "Undoing the unfinished work."));
  run->journal().change().aborted |= request.aborts;
  SNP_TRY(run->loadEverything());
  SNP_TRY(cluster.follow());
  return std::move(run);
}

Result<> undoMove(const UndoRequest& request, Cluster& cluster, const Leftover& leftover) {
  SNP_LET(run, resume(request, cluster, leftover));
  const auto back = request.keepPods || !leftover.record ? dropMarks(*run)
                                                         : moveBack(*run, MoveNotes::of(*leftover.record));
  if (back) {
    // A guard's record remembers its selectors, and tells the next `up` that there is work again.
    const bool keepsRecord = leftover.record && leftover.lineage.starts_with(guardPrefix);
    return keepsRecord ? run->journal().end(Ending::undone, undone) : run->forget();
  }
  const auto released = run->releasePods().and_then([&] { return run->reopen(run->markedNodes()); });
  const std::string message = fmt::format(
      "Could not move the pods back: {}\n{} Run `safenodepool undo` again to go on, or with --keep-pods "
      "to leave the pods where they are.",
      sentenceOf(back.error()),
      released ? "Every node is open again." : "Nodes may still be closed: " + sentenceOf(released.error()));
  std::ignore = run->journal().end(Ending::stopped, message);
  return fail(Error{back.error().kind, message});
}

// The cloud has no unfinished work, so all that is left is ours to take off.
Result<> clearUp(const UndoRequest& request, Cluster& cluster, const Leftover& leftover) {
  SNP_LET(run, resume(request, cluster, leftover));
  SNP_TRY(dropMarks(*run));
  return run->journal().end(Ending::undone, undone);
}

// Reattaches pods and reopens nodes, and keeps the notes that the next run needs. Returns whether every node
// is open: one whose machine the cloud may be removing stays closed.
Result<bool> undoClusterPart(const UndoRequest& request, Cluster& cluster, const Leftover& leftover) {
  SNP_LET(run, resume(request, cluster, leftover));
  SNP_TRY(run->releasePods());
  const bool allWereGoing = leftover.record && release01WasRemoving(*leftover.record);
  Names staying = run->markedNodes();
  const auto going = std::erase_if(staying, [&](const std::string& name) {
    return allWereGoing || NodeMarks::of(run->snapshot().nodes.at(name)).removing;
  });
  SNP_TRY(run->reopen(staying));
  SNP_TRY(leftover.record
              ? run->journal().end(Ending::stopped, "`safenodepool undo` undid the cluster's part only.")
              : run->forget());
  return going == 0;
}

Result<std::unique_ptr<Cloud>> connectCloud(const Record& record, const Context& context) {
  const auto backend = std::ranges::find(backends(), record.backend, &Backend::key);
  if (backend == backends().end())
    return fail(ErrorKind::invalid, R"(this release knows no cloud "{}")", record.backend);
  return (*backend)->connect(withFields(record.location, record.applied.value_or(PoolSpec{})), Json::object(),
                             "", context);
}

PoolRequest requestOf(const Record& record, const RolloutSettings& settings) {
  PoolRequest request{record.lineage, record.owner,    record.applied.value_or(PoolSpec{}),
                      settings,       record.applied,  record.poolId,
                      record.backend, record.location, false,
                      record.settings};
  request.account = record.account;
  return request;
}

// Another account may have a cluster and a pool of the same names.
Result<> checkAccount(Cloud& cloud, const std::string& recorded) {
  const std::string account = cloud.account().value_or("");
  if (!areOtherAccounts(account, recorded)) return {};
  return fail(ErrorKind::blocked,
              "the cloud's credentials belong to {}, but the pool was made in {}. Use that account's.",
              account, recorded);
}

// The same by what can be seen, for a cloud or a record that names no account.
Result<> checkOwnsNodes(const Inventory& found, const Snapshot& snapshot, const std::string& lineage) {
  const bool hasLiveNodes = std::ranges::any_of(snapshot.nodes, [&](const auto& entry) {
    return entry.second.ready && markedBy(entry.second) == lineage;
  });
  if (!hasLiveNodes || !found.nodesOfAllBut("", snapshot).empty()) return {};
  return fail(
      ErrorKind::blocked,
      "none of its nodes is a machine that the cloud's credentials can see. Use those of the cluster's "
      "account, or --keep-pods to leave the cloud alone.");
}

Result<Inventory> inventoryInOwnAccount(Cloud& cloud, Cluster& cluster, const PoolRequest& request) {
  SNP_TRY(checkAccount(cloud, request.account));
  SNP_LET(labelled, takeInventory(cloud, request));
  SNP_LET(found, withLostPools(std::move(labelled), cloud, cluster, request));
  SNP_TRY(checkOwnsNodes(found, cluster.snapshot(), request.lineage));
  return std::move(found);
}

// Whether the cloud holds unfinished work. The error says why we must leave the cloud alone, or, as
// `blocked`, the cluster too.
Result<bool> askCloud(const UndoRequest& request, Cluster& cluster, const Leftover& leftover) {
  const auto& record = leftover.record;
  if (request.keepPods) return fail(ErrorKind::failed, "--keep-pods was given");
  if (!record) return fail(ErrorKind::failed, "its record in kube-system is missing or unreadable");
  Context brief = request.context;
  brief.impatient = true;

  SNP_LET(cloud, connectCloud(*record, brief));
  SNP_LET(found, inventoryInOwnAccount(*cloud, cluster, requestOf(*record, request.settings)));
  if (!found.unfinished()) return false;
  if (!record->applied)
    return fail(ErrorKind::failed, "it was never finished, so there is nothing to go back to");
  if (isMasked(*record->applied))
    return fail(ErrorKind::failed, "its spec holds secret values, which its record does not keep");
  return true;
}

Result<> undoPool(const UndoRequest& request, Cluster& cluster, const Leftover& leftover) {
  const Result<bool> unfinished = askCloud(request, cluster, leftover);
  if (failedWith(unfinished, ErrorKind::blocked)) {
    return fail(ErrorKind::blocked, "Cannot undo {}: {} Nothing was changed.", leftover.title(),
                sentenceOf(unfinished.error()));
  }
  if (unfinished && !*unfinished) return clearUp(request, cluster, leftover);
  if (unfinished) {
    SNP_LET(cloud, connectCloud(*leftover.record, request.context));
    return undoRollout({request.context, *cloud, request.connectCluster, true},
                       requestOf(*leftover.record, request.settings), request.aborts);
  }
  SNP_LET(allOpen, undoClusterPart(request, cluster, leftover));
  return fail(
      ErrorKind::failed,
      "Undid {} only in part. The cloud was left alone: {}\n{}\nAny new machines remain, with the pods "
      "that have moved to them. To remove them, {}, or apply the old config.",
      leftover.title(), sentenceOf(unfinished.error()),
      allOpen ? "Detached pods are reattached, and the old nodes are schedulable."
              : "Detached pods are reattached. The old nodes stay closed where they were being deleted.",
      request.keepPods ? "run this again without --keep-pods" : "fix the cause and run this again");
}

}  // namespace

Result<> undoLeftover(const UndoRequest& request, Cluster& cluster, const Leftover& leftover) {
  if (isPoolLineage(leftover.lineage)) return undoPool(request, cluster, leftover);
  return undoMove(request, cluster, leftover);
}

Result<> undoRollout(const Clients& clients, const PoolRequest& applied, bool aborts) {
  const PoolRequest request = asDecided(applied, Next::goBack, {});
  SNP_LET(cluster, connectTo(clients));
  SNP_LET(seen, inventoryInOwnAccount(clients.cloud, *cluster, request));
  if (!seen.unfinished()) return {};
  const std::string action = fmt::format(R"(undo the rollout of pool "{}")", request.spec.name);
  for (const auto& own : seen.ownPools) {
    SNP_TRY(
        reportOrFail(checkSameCluster(clients, own, cluster->snapshot()), action, clients.context.reporter));
  }
  SNP_LET(record, readRecord(*cluster, request.lineage));
  notePoolsGoing(seen, record.value_or(Record{}), cluster->snapshot());
  if (const auto way = checkWayBack(seen, request); !way)
    return failWhile("Could not " + action, way.error());
  SNP_LET(pools, PoolRun::begin(clients, *cluster, request, "Undoing the unfinished rollout.",
                                Cluster::Scope::everything));
  pools.run().journal().change().aborted |= aborts;
  pools.run().steering().turnBack();
  const auto wentBack = catching([&] { return goBack(pools); });
  if (!wentBack) return fail(stop(pools, wentBack.error(), action));
  return {};
}

}  // namespace snp
