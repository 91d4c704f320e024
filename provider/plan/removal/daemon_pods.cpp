#include "plan/removal/daemon_pods.h"

#include <algorithm>

#include "base/text.h"
#include "plan/method/harms.h"
#include "plan/overrides.h"

namespace snp {
namespace {

bool mountsFromNode(const Pod& pod, std::initializer_list<std::string_view> paths) {
  return std::ranges::any_of(pod.spec->folders, [&](const Folder& folder) {
    return std::ranges::any_of(paths,
                               [&](std::string_view path) { return folder.hostPath.starts_with(path); });
  });
}

// Its node needs it to the very end, to stop other pods and to pass a balancer's requests on.
bool isNetworkAgent(const Pod& pod) {
  return mountsFromNode(pod, {"/etc/cni", "/opt/cni", "/sys/fs/bpf", "/lib/modules"});
}

// Whoever calls a node's agent through such a Service means that very node.
bool isAboutOneNode(const Service& service, const Pod& pod) {
  return service.onlyMetrics || (service.nodeLocal && !service.isExposed()) ||
         (service.headless && isNetworkAgent(pod));
}

struct Hindrance {
  std::string cause;
  std::string wayOn;
};

std::optional<Hindrance> whyItCannotStop(const Workload& workload, const Pod& pod, const Method& method,
                                         const DaemonRefusals& refusals) {
  if (!workload.traits.perNode)
    return Hindrance{"only its kubelet can stop a static pod", "Run it as a DaemonSet."};
  if (method.move == Move::leave) return Hindrance{"it has move: leave", "Remove that override."};
  if (isNetworkAgent(pod))
    return Hindrance{"its node's network needs it to the end",
                     "If each caller means its own node, give the Service internalTrafficPolicy: Local."};
  if (method.move == Move::forceDelete) return std::nullopt;
  if (method.blocker && method.blocker->code.consequence == Consequence::stall)
    return Hindrance{method.blocker->cause, method.blocker->wayOn};
  if (!refusals.eviction.empty())
    return Hindrance{"its eviction is refused: " + refusals.eviction,
                     "Change the policy, or exempt the kubeconfig's user from it."};
  return std::nullopt;
}

}  // namespace

DaemonEnd endOfDaemonPod(const Traffic& traffic, const Workload& workload, const Pod& pod,
                         const Method& method, const DaemonRefusals& refusals, const Names& going,
                         bool peersWillCome) {
  std::vector<std::string> services;
  for (const Service* service : traffic.servicesOf(pod)) {
    if (!isAboutOneNode(*service, pod)) services.push_back(service->key());
  }
  if (services.empty()) return {};
  if (const auto hindrance = whyItCannotStop(workload, pod, method, refusals)) {
    if (!pod.serving()) return {};
    return {.harms = {findingOn(
                workload, method.consent, codes::stopsWithMachine,
                fmt::format("requests to Service {} can fail, since its pods are endpoints until Kubernetes "
                            "finds their machines gone: {}",
                            join(services, " and "), hindrance->cause),
                hindrance->wayOn)}};
  }
  DaemonEnd end{.stops = true};
  if (!pod.serving() && !pod.withdrawn) return end;
  // It is never detached, so it cannot lose a label.
  end.withdrawal = traffic.choose({.workload = workload,
                                   .pod = pod,
                                   .budgets = method.budgets,
                                   .surged = peersWillCome,
                                   .readinessRefused = !refusals.withdrawal.empty(),
                                   .labelsRefused = true},
                                  going);
  std::erase_if(end.withdrawal.risks, [&](const auto& entry) { return isAboutOneNode(*entry.first, pod); });
  end.harms = requestFindings(workload, method.consent, end.withdrawal, refusals.withdrawal);
  return end;
}

bool daemonPodsTakeRequests(const Snapshot& snapshot, const Names& nodes) {
  const NamespaceIndex namespaces(snapshot);
  return std::ranges::any_of(snapshot.pods, [&](const auto& entry) {
    const Pod& pod = entry.second;
    if (!pod.controller || !pod.controller->traits.perNode || pod.terminating() || !nodes.contains(pod.node))
      return false;
    return std::ranges::any_of(namespaces.servicesOf(pod),
                               [&](const Service* service) { return !isAboutOneNode(*service, pod); });
  });
}

bool isStorageAgent(const Pod& pod) {
  return mountsFromNode(pod, {"/dev", "/var/lib/kubelet"});
}

}  // namespace snp
