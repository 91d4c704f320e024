#include <algorithm>
#include <nlohmann/json.hpp>

#include "addons/add_on.h"
#include "base/text.h"
#include "kube/api_cluster.h"
#include "kube/decode.h"
#include "kube/encode.h"
#include "kube/replacement_pod.h"
#include "kube/reply.h"
#include "kube/security_constraints.h"
#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

using enum DryRunAnswer::Kind;

// A webhook has 10 s to answer, unless it asks for more.
constexpr RetryPolicy oneTry{.patience = 0s, .tryTimeout = 12s};

struct Reply {
  DryRunAnswer answer;
  int code = 0;
  Json object;  // as it would be stored
};

DryRunAnswer::Kind kindOf(int code, const ApiStatus& status) {
  if (status.deniedByWebhook()) return refusedByWebhook;
  if (status.deniedByAdmission()) return refused;
  if (status.says(failedWebhookCall)) return webhookIsDown;
  if (status.deniedByBudget(code)) return overBudget;
  if (status.says("exceeded quota")) return overQuota;
  if (code == 403 && status.says("User \"") && status.says("\" cannot ")) return notPermitted;
  // These two pass by themselves.
  if (status.hasCause("NamespaceTerminating") || status.says("status unknown for quota")) return noVerdict;
  return !status.reason.empty() && (code == 403 || code == 422) ? refused : noVerdict;
}

Reply ask(KubeApi& api, ApiRequest request) {
  request.query["dryRun"] = "All";
  request.policy = oneTry;
  request.passing = [](const HttpResponse&) { return false; };
  const auto response = api.send(request);
  if (!response) return {{noVerdict, response.error().message}};
  if (response->ok()) return {{allowed}, response->status, parseJson(response->body).value_or(Json())};
  const auto status = ApiStatus::of(*response);
  const std::string message = status.message.empty() ? describeReply(*response) : status.wholeMessage();
  return {{kindOf(response->status, status), message}, response->status};
}

ApiRequest creationOf(const std::string& ns, std::string pod) {
  return {.method = "POST", .path = apiPath("v1", "pods", ns), .body = std::move(pod)};
}

// By a list, which the role has anyway.
Result<Json> objectNamed(KubeApi& api, const std::string& collection, const std::string& name) {
  SNP_LET(list,
          api.call(
              {.path = collection, .query = {{"fieldSelector", "metadata.name=" + name}}, .policy = oneTry}));
  const auto items = JsonView(list)["items"].items();
  if (items.empty()) return fail(ErrorKind::notFound, "{} is gone", name);
  return items.front().json();
}

// Tries `next` as OpenShift would admit it from a controller. None if no constraint applies to the running
// pod, or if the server does not say.
std::optional<Reply> askUnderConstraints(KubeApi& api, const PodName& running, const Json& next) {
  const auto pod = objectNamed(api, apiPath("v1", "pods", running.ns), running.name);
  if (!pod || !openshift::isConstrained(*pod)) return std::nullopt;
  const std::string path =
      apiPath(std::string(openshift::reviewGroup) + "/v1", openshift::reviewResource, running.ns);
  const Reply review = ask(api, {.method = "POST", .path = path, .body = openshift::reviewOf(next)});
  if (review.answer.kind != allowed) return std::nullopt;
  Reply reply{{refused, "its service account may use no security context constraint that admits it"}};
  // A webhook may add what only a later one allows.
  for (const std::string& constraint : openshift::constraintsFor(next, review.object)) {
    reply = ask(api, creationOf(running.ns, jsonText(openshift::requiring(constraint, next))));
    if (reply.answer.kind != refused) break;
  }
  return reply;
}

}  // namespace

DryRunAnswer ApiCluster::dryRun(const DryRun& write) {
  return std::visit([this](const auto& request) { return rehearse(request); }, write);
}

std::optional<EvictionAnswer> ApiCluster::answerWithoutDryRun(const PodName& name) {
  const std::lock_guard lock(cacheMutex_);
  const Labels* namespaceLabels = lookUp(snapshot().namespaces, name.ns);
  const auto countsIt = [&](const Webhook& webhook) {
    return webhook.onEviction && addons::countsDryRuns(webhook) &&
           (namespaceLabels == nullptr || webhook.namespaces.matches(*namespaceLabels));
  };
  const auto hasOne = [&](const auto& entry) { return std::ranges::any_of(entry.second, countsIt); };
  if (std::ranges::none_of(snapshot().webhooks, hasOne)) return std::nullopt;

  const Pod* pod = lookUp(snapshot().pods, name.key());
  if (pod == nullptr) return EvictionAnswer{EvictionAnswer::Kind::gone};
  for (const auto& [key, budget] : inNamespace(snapshot().budgets, name.ns)) {
    const bool isClosed = !budget.statusCurrent || budget.disruptionsAllowed == 0;
    if (isClosed && budget.selector && budget.selector->matches(pod->labels))
      return EvictionAnswer{EvictionAnswer::Kind::budget, fmt::format("budget {} allows none now", key)};
  }
  return EvictionAnswer{EvictionAnswer::Kind::started};
}

// Asking first keeps a refusal for each workload out of the cluster's audit log.
bool ApiCluster::isPermitted(const Permission& permission) {
  const std::string key = fmt::format("{} {} {}", permission.verb, permission.resource, permission.ns);
  std::unique_lock lock(permissionsMutex_);
  Permitted& known = permitted_[key];
  // Other questions go on meanwhile, since there can be several for each namespace.
  lock.unlock();
  std::call_once(known.asked, [&] {
    const auto denied = lacking({permission});
    known.answer = !denied || denied->empty();
  });
  return known.answer;
}

bool ApiCluster::isPermittedIn(const std::string& ns, Permission permission) {
  if (isPermitted(permission)) return true;
  permission.ns = ns;
  return isPermitted(permission);
}

// A user who may not is unlikely to have constraints of its own.
bool ApiCluster::mayReviewConstraints(const std::string& ns) {
  std::unique_lock lock(cacheMutex_);
  const bool isOpenShift = snapshot().namespaces.contains("openshift-config");
  lock.unlock();
  return isOpenShift && isPermittedIn(ns, {"create", openshift::reviewGroup, openshift::reviewResource});
}

// A Secret's data is sent only if the pod names one of its keys, and then only the keys are read.
void ApiCluster::checkConfig(const std::string& ns, JsonView pod, DryRunAnswer& answer) {
  for (const auto& [object, keys] : encode::requiredConfigOf(pod)) {
    const auto& [kind, name] = object;
    const std::string resource = lowerCase(kind) + "s";
    if (!isPermittedIn(ns, {"get", "", resource})) {
      answer.mayNotReadConfig = true;
      continue;
    }
    ApiRequest request{.path = apiPath("v1", resource, ns, name), .policy = oneTry};
    if (keys.empty()) request.accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
    const auto found = api_->call(request);
    if (failedWith(found, ErrorKind::notFound)) {
      answer.missingConfig.push_back(fmt::format("{} {}", kind, name));
    } else if (!found && answer.kind == allowed) {
      answer.kind = noVerdict;
    }
    for (const std::string& key : found ? keys : Names{}) {
      if (!JsonView(*found)["data"].contains(key) && !JsonView(*found)["binaryData"].contains(key))
        answer.missingConfig.push_back(fmt::format("the key {} of {} {}", key, kind, name));
    }
  }
}

DryRunAnswer ApiCluster::rehearse(const Replacement& replacement) {
  const auto& [pod, owner, checksConfig] = replacement;
  const bool mayCreate = isPermittedIn(pod.ns, {"create", "", "pods"});
  if (!mayCreate && !checksConfig) return {notPermitted};
  if (!mayCreate && !isPermittedIn(pod.ns, {"get", "", "configmaps"}) &&
      !isPermittedIn(pod.ns, {"get", "", "secrets"}))
    return {notPermitted};
  const WorkloadKind* kind = workloadKindOf(owner);
  // A pod that names a Deployment as its controller was not made from that one's template.
  const bool hasTemplate = kind != nullptr && kind->traits.hashLabel.empty();
  const auto model = hasTemplate
                         ? objectNamed(*api_, apiPath(kind->apiVersion, kind->resource, pod.ns), owner.name)
                         : objectNamed(*api_, apiPath("v1", "pods", pod.ns), pod.name);
  if (!model) return {noVerdict, model.error().message};
  const Json next = hasTemplate ? encode::replacementFromTemplate(replacement, *model)
                                : encode::replacementFromPod(replacement, *model);
  const auto create = [&] {
    auto constrained =
        hasTemplate && mayReviewConstraints(pod.ns) ? askUnderConstraints(*api_, pod, next) : std::nullopt;
    return constrained ? std::move(*constrained) : ask(*api_, creationOf(pod.ns, jsonText(next)));
  };
  Reply reply = mayCreate ? create() : Reply{{notPermitted}};
  // The server finds a name taken only after admission.
  const bool nameIsTaken = reply.code == 409 && reply.answer.kind == noVerdict;
  // A webhook may add to a copy what it has added to the original, which says nothing against the real pod.
  const bool isInjectedTwice =
      !hasTemplate && reply.code == 422 && reply.answer.message.find("Duplicate value") != std::string::npos;
  if (nameIsTaken || isInjectedTwice) reply.answer.kind = allowed;
  if (checksConfig) checkConfig(pod.ns, next, reply.answer);
  if (const JsonView admitted(reply.object); hasTemplate && admitted["spec"].isObject()) {
    reply.answer.admitted = std::make_shared<const PodSpec>(
        decode::podSpec(admitted["spec"], admitted["metadata"]["labels"].textMap()));
  }
  return std::move(reply.answer);
}

DryRunAnswer ApiCluster::rehearse(const Eviction& eviction) {
  if (!isPermitted({"create", "", "pods/eviction"})) return {notPermitted};
  const PodName& pod = eviction.pod;
  if (answerWithoutDryRun(pod)) return {notAsked};
  return ask(*api_, {.method = "POST",
                     .path = apiPath("v1", "pods", pod.ns, pod.name) + "/eviction",
                     .body = encode::dryRunEviction(pod)})
      .answer;
}

DryRunAnswer ApiCluster::rehearse(const PodPatch& patch) {
  if (!isPermitted({"patch", "", "pods"})) return {notPermitted};
  Reply reply = ask(*api_, patchRequest(patch));
  if (noteOwnerRefusal(reply.answer.message)) reply = ask(*api_, patchRequest(patch));
  // The server also calls it invalid that the name now belongs to another pod.
  if (reply.answer.message.find("metadata.uid") != std::string::npos)
    return {noVerdict, reply.answer.message};
  const auto labels = JsonView(reply.object)["metadata"]["labels"];
  for (const auto& [key, value] : patch.labels) {
    if (!value && labels.contains(key))
      return {refused, fmt::format("a mutating policy puts the label {} back", key)};
  }
  return std::move(reply.answer);
}

DryRunAnswer ApiCluster::rehearse(const ReadinessPatch& patch) {
  if (!isPermitted({"patch", "", "pods/status"})) return {notPermitted};
  return ask(*api_, {.method = "PATCH",
                     .path = apiPath("v1", "pods", patch.pod.ns, patch.pod.name) + "/status",
                     .body = encode::readinessPatch(patch),
                     .contentType = strategicPatch})
      .answer;
}

DryRunAnswer ApiCluster::rehearse(const NodePatch& patch) {
  if (!isPermitted({"patch", "", "nodes"})) return {notPermitted};
  return ask(*api_, {.method = "PATCH",
                     .path = apiPath("v1", "nodes", "", patch.name),
                     .body = encode::nodePatch(patch, {}),
                     .contentType = mergePatch})
      .answer;
}

// As createPlaceholder() does, it settles for an ordinary priority.
DryRunAnswer ApiCluster::rehearse(const Placeholder& placeholder) {
  if (!isPermitted({"create", "", "pods", ownNamespace})) return {notPermitted};
  const auto create = [&](bool critical) {
    return ask(*api_, creationOf(ownNamespace, encode::placeholder(placeholder, critical))).answer;
  };
  const bool critical = mayPlaceholderBeCritical(placeholder);
  DryRunAnswer answer = create(critical);
  return critical && (answer.isRefusal() || answer.kind == overQuota) ? create(false) : answer;
}

}  // namespace snp
