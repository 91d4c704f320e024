#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "cloud/autoscaling.h"
#include "cloud/fields.h"
#include "cloud/management/pool_objects.h"
#include "cloud/polling.h"

namespace snp::management {
namespace {

constexpr int mostConflicts = 20;
constexpr Duration deletionPatience = 30min;
constexpr const char* topologyLabel = "topology.cluster.x-k8s.io/owned";

Labels labelsOf(JsonView object) {
  return object["metadata"]["labels"].textMap();
}

}  // namespace

Result<Json> PoolObjects::draft(const PoolSpec& spec, const PoolMarks& marks) {
  SNP_LET(version, apiVersion());
  Json object = {{"apiVersion", version},
                 {"kind", kind_.name},
                 {"metadata", {{"name", spec.name}, {"namespace", place_.ns}}},
                 {"spec", {{"clusterName", place_.cluster}, {"replicas", spec.size}}}};
  putAt(object, "/metadata/labels", labelsInCloud({}, spec.logicalName, marks));
  SNP_TRY(noteManagementCluster(object));
  SNP_TRY(writeSpec(spec, object));
  return object;
}

// `conflict` means that the name is another pool's.
Result<Json> PoolObjects::createOnce(const Json& object) {
  SNP_LET(collection, pathOf(""));
  // Without Strict, an older server would drop what it does not know, such as taints.
  auto created = management_.kube().call({.method = "POST",
                                          .path = collection,
                                          .query = {{"fieldValidation", "Strict"}},
                                          .body = jsonText(object)});
  if (!failedWith(created, ErrorKind::conflict)) return created;
  SNP_LET(path, pathOf(JsonView(object).at("/metadata/name").text()));
  SNP_LET(holder, management_.kube().get(path));
  SNP_LET(marks, PoolMarks::fromLabels(labelsOf(holder)));
  const bool replyWasLost = marks == PoolMarks::fromLabels(labelsOf(object)) && !isBeingDeleted(holder);
  if (replyWasLost) return std::move(holder);
  return created;
}

Result<Pool> PoolObjects::createPool(const PoolSpec& spec, const PoolMarks& marks) {
  SNP_LET(object, draft(spec, marks));
  auto created = createOnce(object);
  if (failedWith(created, ErrorKind::conflict)) {
    // All the clusters of a namespace share its names.
    PoolSpec renamed = spec;
    renamed.name += "-" + randomId().substr(0, 5);
    SNP_LET(other, draft(renamed, marks));
    created = createOnce(other);
  }
  if (!created) return fail(created.error());
  return poolOf(*created);
}

// A name can pass to another pool, so each write first looks at what now bears it.
Result<Json> PoolObjects::fetchForWrite(const Pool& pool) {
  SNP_LET(path, pathOf(pool.id));
  SNP_LET(object, management_.kube().get(path));
  const Labels labels = labelsOf(object);
  if (labels.contains(topologyLabel)) {
    return fail(ErrorKind::blocked,
                "{} {} belongs to its Cluster's topology, which would undo every change. Manage it there, or "
                "make a new pool beside it",
                kind_.name, pool.name);
  }
  SNP_LET(marks, PoolMarks::fromLabels(labels));
  if (JsonView(object).at("/spec/clusterName").text() != place_.cluster ||
      marks.lineage != pool.marks.lineage) {
    return fail(ErrorKind::conflict, "{} {} has changed hands meanwhile. Try again", kind_.name, pool.name);
  }
  return std::move(object);
}

Result<> PoolObjects::edit(const Pool& pool, const std::function<Result<>(Json& object)>& change) {
  SNP_LET(path, pathOf(pool.id));
  for (int conflicts = 0;; ++conflicts) {
    SNP_LET(found, fetchForWrite(pool));
    Json object = found;
    SNP_TRY(change(object));
    if (object == found) return {};
    // It carries its resourceVersion, so nobody's write is lost.
    const auto written = management_.kube().put(path, object);
    if (written) return {};
    if (!failedWith(written, ErrorKind::conflict) || conflicts == mostConflicts) return fail(written.error());
    // A retry after a lost reply meets our own write.
    SNP_LET(now, management_.kube().get(path));
    if (labelsOf(now) == labelsOf(object) && member(now, "spec") == member(object, "spec") &&
        JsonView(now).at("/metadata/annotations").json() ==
            JsonView(object).at("/metadata/annotations").json()) {
      return {};
    }
  }
}

Result<> PoolObjects::updatePool(const Pool& present, const Pool& wanted) {
  if (wanted.machines != present.machines || wanted.name != present.name) {
    return fail(ErrorKind::invalid, "a {} keeps its name and its template: {}", kind_.name, kind_.cannotRoll);
  }
  return edit(present, [&](Json& object) {
    putAt(object, "/metadata/labels",
          withChanges(labelsOf(object), labelsInCloud({}, present.logicalName, present.marks),
                      labelsInCloud({}, wanted.logicalName, wanted.marks)));
    writeInPlace(present, wanted, object);
    return noteManagementCluster(object);
  });
}

void PoolObjects::writeSize(int size, Json& object) const {
  putAt(object, "/spec/replicas", size);
}

Result<> PoolObjects::growPool(const Pool& pool, int size) {
  return edit(pool, [&](Json& object) -> Result<> {
    SNP_LET(present, poolOf(object));
    if (present.size < size) writeSize(size, object);
    return {};
  });
}

Result<RemovalAnswer> PoolObjects::removeMachines(const Clearance& clearance) {
  return fail(ErrorKind::blocked, "pool {} has more machines than its size, and {}", clearance.pool().name,
              kind_.cannotRoll);
}

Result<RemovalAnswer> PoolObjects::deletePool(const Clearance& clearance) {
  const Pool& pool = clearance.pool();
  SNP_LET(path, pathOf(pool.id));
  const auto object = fetchForWrite(pool);
  if (!object && !failedWith(object, ErrorKind::notFound)) return fail(object.error());
  const std::string uid = object ? JsonView(*object).at("/metadata/uid").text() : "";
  if (object && !isBeingDeleted(*object)) {
    SNP_LET(present, poolOf(*object));
    if (!clearance.coversSize(present.size)) return RemovalAnswer::grown();
    const auto removed = management_.kube().remove(path, uid, RetryPolicy{.singleTry = true});
    if (failedWith(removed, ErrorKind::unavailable)) return RemovalAnswer::unclear(removed.error().message);
    if (!removed && !failedWith(removed, ErrorKind::notFound)) return fail(removed.error());
  }
  SNP_TRY(awaitGone(pool, uid));
  return RemovalAnswer{};
}

// Under older controllers a pool's object goes before its machines do.
Result<> PoolObjects::awaitGone(const Pool& pool, const std::string& uid) {
  const Context& context = management_.kube().context();
  SNP_LET(path, pathOf(pool.id));
  const std::string what = fmt::format("{} {}/{} to go", kind_.name, place_.ns, pool.name);
  const Polling polling{
      .patience = deletionPatience,
      .advice = "Its Machines' conditions say what holds them, such as a pod that was left on a node"};
  return pollUntil(context, what, polling, [&]() -> Result<bool> {
    const auto object = management_.kube().get(path);
    if (!object && !failedWith(object, ErrorKind::notFound)) return fail(object.error());
    if (object && JsonView(*object).at("/metadata/uid").text() != uid) return true;
    SNP_LET(left, machines(pool));
    if (!object && left.empty()) return true;
    context.reporter.status(
        fmt::format("Waiting for {}, with {} left.", what, counted(std::ssize(left), "machine")));
    return false;
  });
}

Fields withoutAutoScaling(Fields liveFields) {
  return withBounds(std::move(liveFields), std::nullopt);
}

}  // namespace snp::management
