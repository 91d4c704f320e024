#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/threads.h"
#include "kube/api_cluster.h"
#include "kube/encode.h"
#include "kube/reply.h"

namespace snp {
namespace {

std::string pathOf(const PodName& pod) {
  return apiPath("v1", "pods", pod.ns, pod.name);
}

const std::string& uidOf(JsonView object) {
  return object["metadata"]["uid"].text();
}

// Keeps a reply that is some other JSON out of the snapshot.
Result<Json> named(const std::string& name, Result<Json> reply) {
  if (!reply || (JsonView(*reply)["metadata"]["name"].text() == name && !uidOf(*reply).empty())) return reply;
  return fail(ErrorKind::unavailable, "the server's reply about {} is not that object", name);
}

// Without a uid, a write would hit whichever pod has the name by now.
Result<> checkIdentified(const PodName& pod) {
  if (!pod.ns.empty() && !pod.name.empty() && !pod.uid.empty()) return {};
  return fail(ErrorKind::invalid, "pod {} lacks a namespace, a name or a uid", pod.key());
}

// The refusals that are answers, not failures.
std::optional<EvictionAnswer> refusalIn(const HttpResponse& response) {
  using enum EvictionAnswer::Kind;
  if (response.ok()) return std::nullopt;
  const auto status = ApiStatus::of(response);
  const std::string message = status.wholeMessage();
  if (status.deniedByAdmission() || status.says(failedWebhookCall) ||
      status.hasCause("NamespaceTerminating")) {
    return EvictionAnswer{later, message};
  }
  if (status.says("more than one PodDisruptionBudget")) return EvictionAnswer{twoBudgets, message};
  if (status.deniedByBudget(response.status)) return EvictionAnswer{budget, message};
  return std::nullopt;
}

ApiRequest evictionRequest(KubeApi& api, const PodName& pod, const std::string& atVersion) {
  ApiRequest request{
      .method = "POST", .path = pathOf(pod) + "/eviction", .body = encode::eviction(pod, atVersion)};
  request.passing = [](const HttpResponse& response) {
    return passingStatus(response.status) && !refusalIn(response);
  };
  // The server charges the budget before it compares uids, so a repeat could spend a successor's budget.
  request.beforeRetry = [&api, pod]() -> std::optional<HttpResponse> {
    RetryPolicy once = RetryPolicy::quick();
    once.patience = 0s;
    const auto present = named(pod.name, api.call({.path = pathOf(pod), .policy = once}));
    if (!present || uidOf(*present) == pod.uid) return std::nullopt;
    return HttpResponse{.status = 409};
  };
  return request;
}

bool hasFreePodSlot(const Snapshot& snapshot, const std::string& name) {
  const Node* node = lookUp(snapshot.nodes, name);
  const int64_t* slots = node != nullptr ? lookUp(node->allocatable, "pods") : nullptr;
  return slots != nullptr && *slots > std::ranges::count_if(snapshot.pods, [&](const auto& entry) {
           return entry.second.node == name && !entry.second.finished();
         });
}

}  // namespace

void ApiCluster::writeSideBySide(size_t count, size_t mostAtOnce, const std::function<bool(size_t)>& task) {
  runSideBySide(count, task, mostAtOnce);
}

void ApiCluster::observe(const Kind& kind, const Json& object) {
  const std::lock_guard lock(cacheMutex_);
  cache_.observe(kind, object);
}

void ApiCluster::notePodTerminates(const PodName& pod) {
  const std::lock_guard lock(cacheMutex_);
  cache_.store().podTerminates(pod, api_->context().clock.wallNow());
}

Result<Json> ApiCluster::callOnNode(const std::string& name, const ApiRequest& request) {
  auto node = named(name, api_->call(request));
  if (node) observe(nodeKind(), *node);
  if (failedWith(node, ErrorKind::notFound)) {
    const std::lock_guard lock(cacheMutex_);
    cache_.store().nodeIsGone(name);
  }
  return node;
}

Result<> ApiCluster::patchNode(const NodePatch& patch) {
  const ApiRequest read{.path = apiPath("v1", "nodes", "", patch.name)};
  Json present;
  // The snapshot's taints lack timeAdded, and whatever a later Kubernetes adds.
  if (!patch.addTaints.empty() || !patch.removeTaints.empty()) {
    SNP_LET(node, callOnNode(patch.name, read));
    const auto& version = JsonView(node)["metadata"]["resourceVersion"].text();
    if (!patch.resourceVersion.empty() && version != patch.resourceVersion) {
      return fail(ErrorKind::conflict, "node {} has changed meanwhile", patch.name);
    }
    present = std::move(node);
  }
  const auto written = callOnNode(patch.name, {.method = "PATCH",
                                               .path = read.path,
                                               .body = encode::nodePatch(patch, present),
                                               .contentType = mergePatch});
  if (failedWith(written, ErrorKind::conflict)) SNP_TRY(callOnNode(patch.name, read));
  SNP_TRY(written);
  return {};
}

Result<bool> ApiCluster::stillExists(const PodName& pod) {
  const auto present = named(pod.name, api_->get(pathOf(pod)));
  if (!present && present.error().kind != ErrorKind::notFound) return fail(present.error());
  if (present) observe(podKind(), *present);
  if (present && uidOf(*present) == pod.uid) return true;
  const std::lock_guard lock(cacheMutex_);
  cache_.store().podIsGone(pod);
  return false;
}

ApiRequest ApiCluster::patchRequest(PodPatch patch) const {
  if (ownersAreFixed_) {
    patch.addOwner.reset();
    patch.removeOwnerUid.clear();
  }
  return {.method = "PATCH",
          .path = pathOf(patch.pod),
          .body = encode::podPatch(patch),
          .contentType = strategicPatch};
}

// OpenShift lets only those who may delete a pod change its owners. A surge works without that.
bool ApiCluster::noteOwnerRefusal(const std::string& message) {
  if (message.find("cannot set an ownerRef") == std::string::npos) return false;
  ownersAreFixed_ = true;
  return true;
}

Result<> ApiCluster::patchPod(const PodPatch& patch, const Look& look) {
  auto written = writePod(patch.pod, patchRequest(patch), look);
  if (written || !noteOwnerRefusal(written.error().message)) return written;
  return writePod(patch.pod, patchRequest(patch), look);
}

Result<> ApiCluster::patchReadiness(const ReadinessPatch& patch, const Look& look) {
  return writePod(patch.pod,
                  {.method = "PATCH",
                   .path = pathOf(patch.pod) + "/status",
                   .body = encode::readinessPatch(patch),
                   .contentType = strategicPatch},
                  look);
}

Result<bool> ApiCluster::hasStoppedAfter(const PodName& pod, const Error& failure) {
  const bool wasTried = failure.kind == ErrorKind::stale && !failure.message.empty();
  if (!wasTried) return false;
  SNP_LET(exists, stillExists(pod));
  const std::lock_guard lock(cacheMutex_);
  const Pod* present = exists ? lookUp(snapshot().pods, pod.key()) : nullptr;
  return present == nullptr || present->terminating();
}

Result<> ApiCluster::writePod(const PodName& pod, ApiRequest request, const Look& look) {
  SNP_TRY(checkIdentified(pod));
  request.look = &look;
  const auto written = named(pod.name, api_->call(request));
  if (written) {
    observe(podKind(), *written);
    return {};
  }
  SNP_TRY(hasStoppedAfter(pod, written.error()));
  // The server calls another uid a conflict or an invalid change, depending on its version.
  const ErrorKind kind = written.error().kind;
  if (kind == ErrorKind::notFound || kind == ErrorKind::conflict || kind == ErrorKind::invalid) {
    SNP_LET(exists, stillExists(pod));
    if (!exists) return fail(ErrorKind::notFound, "pod {} is gone", pod.key());
  }
  return fail(kind == ErrorKind::notFound ? ErrorKind::failed : kind, "{}", written.error().message);
}

Result<EvictionAnswer> ApiCluster::dryRunEviction(const PodName& pod) {
  using enum EvictionAnswer::Kind;
  SNP_TRY(checkIdentified(pod));
  if (auto answer = answerWithoutDryRun(pod)) return std::move(*answer);
  ApiRequest request = evictionRequest(*api_, pod, "");
  request.query = {{"dryRun", "All"}};
  request.body = encode::dryRunEviction(pod);
  SNP_LET(response, api_->send(request));
  if (auto refusal = refusalIn(response)) return std::move(*refusal);
  if (response.status == 404 || response.status == 409) {
    SNP_LET(exists, stillExists(pod));
    return EvictionAnswer{exists ? later : gone, describeReply(response)};
  }
  SNP_TRY(objectIn(response, request));
  return EvictionAnswer{started};
}

Result<EvictionAnswer> ApiCluster::evict(const PodName& pod, const std::string& atVersion, const Look& look) {
  using enum EvictionAnswer::Kind;
  SNP_TRY(checkIdentified(pod));
  ApiRequest request = evictionRequest(*api_, pod, atVersion);
  request.look = &look;
  const auto sent = api_->send(request);
  if (!sent) {
    SNP_LET(hasStopped, hasStoppedAfter(pod, sent.error()));
    return hasStopped ? Result<EvictionAnswer>(EvictionAnswer{started}) : fail(sent.error());
  }
  const HttpResponse& response = *sent;
  if (auto refusal = refusalIn(response)) return std::move(*refusal);
  // Either can also be about the budget.
  if (response.status == 404 || response.status == 409) {
    SNP_LET(exists, stillExists(pod));
    const std::lock_guard lock(cacheMutex_);
    const Pod* present = exists ? lookUp(snapshot().pods, pod.key()) : nullptr;
    // A try whose reply was lost has itself changed the version.
    if (present != nullptr && !atVersion.empty() && present->resourceVersion != atVersion)
      return EvictionAnswer{present->terminating() ? started : changed};
    return EvictionAnswer{exists ? later : gone, describeReply(response)};
  }
  SNP_TRY(objectIn(response, request));
  notePodTerminates(pod);
  return EvictionAnswer{started};
}

Result<> ApiCluster::deletePod(const PodName& pod, const Look& look) {
  SNP_TRY(checkIdentified(pod));
  auto deleted = api_->remove(pathOf(pod), pod.uid, {}, &look);
  if (deleted) {
    notePodTerminates(pod);
    return {};
  }
  SNP_LET(hasStopped, hasStoppedAfter(pod, deleted.error()));
  if (hasStopped) return {};
  // The server has answered, and will answer the same for as long as that webhook is down.
  if (deleted.error().message.find(failedWebhookCall) != std::string::npos)
    return fail(ErrorKind::denied, "{}", deleted.error().message);
  if (failedWith(deleted, ErrorKind::notFound) || failedWith(deleted, ErrorKind::conflict)) {
    SNP_LET(exists, stillExists(pod));
    if (!exists) return {};
  }
  return deleted;
}

// The scheduler would preempt a placeholder of lower priority than the pod that it keeps off. But a full
// node's kubelet kills another pod to admit a critical one.
bool ApiCluster::mayPlaceholderBeCritical(const Placeholder& placeholder) {
  const std::lock_guard lock(cacheMutex_);
  return hasFreePodSlot(snapshot(), placeholder.node);
}

Result<> ApiCluster::createPlaceholder(const Placeholder& placeholder) {
  // One at a time, or two placeholders could count on the same free slot.
  const std::lock_guard onePlaceholder(placeholderMutex_);
  const auto create = [&](bool critical) {
    return api_->call({.method = "POST",
                       .path = apiPath("v1", "pods", ownNamespace),
                       .body = encode::placeholder(placeholder, critical)});
  };
  const bool critical = mayPlaceholderBeCritical(placeholder);
  auto reply = create(critical);
  // A policy or a quota may reserve that priority.
  if (critical && failedWith(reply, ErrorKind::denied)) reply = create(false);
  if (failedWith(reply, ErrorKind::conflict)) {
    reply = api_->get(pathOf({ownNamespace, placeholder.name}));
    // The same step was removing an old one of that name. The next step asks again.
    if (failedWith(reply, ErrorKind::notFound)) return {};
  }
  SNP_LET(pod, named(placeholder.name, std::move(reply)));
  observe(podKind(), pod);
  return {};
}

}  // namespace snp
