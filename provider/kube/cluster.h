#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "kube/look.h"
#include "model/changes.h"
#include "model/dry_run.h"
#include "model/endpoint.h"
#include "model/routing.h"
#include "model/snapshot.h"
#include "model/writes.h"
#include "net/http.h"

namespace snp {

struct EvictionAnswer {
  enum class Kind {
    started,
    gone,        // no such pod, or the name belongs to another
    budget,      // a budget allows none now
    twoBudgets,  // lasts until someone fixes them
    later,       // a webhook's denial or outage, or a terminating namespace
    changed,     // the pod is past the given version; the snapshot shows it as it is now
  };

  Kind kind = Kind::started;
  std::string message;  // the server's
};

inline constexpr const char* nodeLeaseNamespace = "kube-node-lease";

struct Permission {
  std::string verb;
  std::string group;
  std::string resource;  // may be "pods/eviction"
  std::string ns;        // empty: all
};

// One of our ConfigMaps in kube-system.
struct Document {
  std::string name;
  std::string resourceVersion;  // empty: not stored yet
  Labels data;
};

struct Event {
  std::string kind;  // Pod or Node
  std::string ns;
  std::string name;
  std::string uid;
  std::string reason;
  std::string message;
  bool warning = false;
};

// A Kubernetes cluster, as a rollout sees it. Calls retry what is passing, so an error is final.
// Every write but those of a Lease asks the WriteGuard first. The calls for Leases and documents,
// nodeLeases() and callService() may come from any thread.
class Cluster {
 public:
  enum class Scope { nodes, everything };  // both include our Leases

  virtual ~Cluster() = default;

  // Fills the snapshot from fresh lists, never from a cache of ours or the server's. After follow(), no
  // older event overwrites what it listed.
  virtual Result<> load(Scope scope) = 0;
  // Starts to watch what has been loaded, and all that is loaded later.
  virtual Result<> follow() = 0;
  // Applies what the watches have brought, waiting at most `patience` for the first of it. Fails when the
  // watches have been broken for too long. While they are broken, current() is false.
  virtual Result<> awaitChange(Duration patience) = 0;
  virtual bool current() const = 0;
  virtual std::optional<ServerOutage> lastOutage() const = 0;
  // Changed only by load(), awaitChange() and the node and pod writes, each of which ends all references.
  virtual const Snapshot& snapshot() const = 0;
  // What has changed in the snapshot since the changes were last taken. So only one caller at a time can
  // follow it.
  virtual const Changes& changes() const = 0;
  virtual Changes takeChanges() = 0;

  // A write's result is in the snapshot when the call returns, and no older event overwrites it. So is the
  // object's present state after `conflict`, and its absence after `notFound`. A write with a Look fails as
  // `stale` once that is too old: see ApiRequest::look. The snapshot then shows whether an earlier try took
  // effect.
  virtual Result<> patchNode(const NodePatch& patch) = 0;
  virtual Result<> patchPod(const PodPatch& patch, const Look& look) = 0;
  virtual Result<> patchReadiness(const ReadinessPatch& patch, const Look& look) = 0;
  // What evict() would answer now. It changes nothing, and spends no budget.
  virtual Result<EvictionAnswer> dryRunEviction(const PodName& pod) = 0;
  // After `started` or `gone`, the snapshot shows that pod as terminating, or not at all.
  // Unless `atVersion` is empty, a pod that has changed since that resourceVersion stays.
  virtual Result<EvictionAnswer> evict(const PodName& pod, const std::string& atVersion,
                                       const Look& look) = 0;
  // Past any budget, with the pod's own grace period. A pod that is gone already is no error.
  virtual Result<> deletePod(const PodName& pod, const Look& look) = 0;
  // One that exists already is no error.
  virtual Result<> createPlaceholder(const Placeholder& placeholder) = 0;

  // One short try, which leaves the snapshot as it is.
  virtual DryRunAnswer dryRun(const DryRun& write) = 0;
  // Runs task(0) to task(count - 1), `mostAtOnce` at a time, and starts no further one after one returns
  // false. A task may make the calls above and call replicasOf(), but must not read the snapshot.
  virtual void writeSideBySide(size_t count, size_t mostAtOnce, const std::function<bool(size_t)>& task) = 0;

  // How many pods a controller of an unknown kind wants: 0 if it is gone, none if it does not tell.
  virtual Result<std::optional<int>> replicasOf(const std::string& ns, const OwnerReference& owner) = 0;
  // Those of the permissions that we lack.
  virtual Result<std::vector<Permission>> lacking(const std::vector<Permission>& wanted) = 0;
  virtual Result<Routing> routing() = 0;
  virtual Result<Version> version() = 0;
  // As the kubeconfig names it.
  virtual std::string name() const { return ""; }
  // The kubelets' heartbeats, by node, from a fresh list.
  virtual Result<Table<Lease>> nodeLeases() = 0;
  // One try through the API server's proxy. The request's URL is a path and a query. The error says why the
  // Service itself gave no answer.
  virtual Result<HttpResponse> callService(const ServiceAddress& service, const HttpRequest& request,
                                           const Cancellation& stop) = 0;

  // Writes fail with `conflict` unless `resourceVersion` is the stored one, or is empty and none is stored.
  // A write whose reply was lost can also come back as `conflict`. Deleting what is gone is no error.
  virtual Result<std::optional<Lease>> readLease(const std::string& name) = 0;
  virtual Result<Lease> writeLease(const Lease& lease) = 0;
  virtual Result<> deleteLease(const Lease& lease) = 0;
  virtual Result<std::vector<Document>> listDocuments() = 0;
  virtual Result<std::optional<Document>> readDocument(const std::string& name) = 0;
  virtual Result<Document> writeDocument(const Document& document) = 0;
  virtual Result<> deleteDocument(const std::string& name) = 0;

  // Best effort, and never waits for the server.
  virtual void announce(const Event& event) = 0;
};

}  // namespace snp
