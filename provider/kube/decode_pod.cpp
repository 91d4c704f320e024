#include <algorithm>
#include <limits>

#include "kube/decode.h"
#include "model/keys.h"
#include "model/withdrawal.h"
#include "net/printable.h"

namespace snp::decode {
namespace {

constexpr const char* required = "requiredDuringSchedulingIgnoredDuringExecution";

void add(Resources& sum, const Resources& more) {
  constexpr int64_t largest = std::numeric_limits<int64_t>::max() / 2;
  for (const auto& [name, amount] : more) sum[name] = std::clamp<int64_t>(sum[name] + amount, 0, largest);
}

void raise(Resources& peak, const Resources& other) {
  for (const auto& [name, amount] : other) peak[name] = std::max(peak[name], amount);
}

bool isSidecar(JsonView initContainer) {
  return initContainer["restartPolicy"].text() == "Always";
}

Resources amountsOf(JsonView holder, std::string_view side) {
  auto amounts = resources(holder["resources"][side]);
  // A pod's requests default to its limits, but a template's have not been filled in.
  if (side == "requests") amounts.merge(resources(holder["resources"]["limits"]));
  return amounts;
}

// `side` is "requests" or "limits".
Resources total(JsonView spec, std::string_view side) {
  Resources running;
  Resources startPeak;
  for (const auto container : spec["initContainers"].items()) {
    auto during = running;
    add(during, amountsOf(container, side));
    raise(startPeak, during);
    if (isSidecar(container)) running = std::move(during);
  }
  for (const auto container : spec["containers"].items()) add(running, amountsOf(container, side));
  raise(running, startPeak);
  for (const auto& [name, amount] : resources(spec["resources"][side])) running[name] = amount;

  auto overhead = resources(spec["overhead"]);
  if (side == "limits")
    std::erase_if(overhead, [&](const auto& part) { return !running.contains(part.first); });
  add(running, overhead);
  return running;
}

// Newer API servers have narrowed the stored selector already, older ones leave that to the scheduler.
std::optional<Selector> resolvedSelector(JsonView term, const Labels& labels) {
  auto pods = selector(term["labelSelector"]);
  if (!pods) return pods;
  const auto narrow = [&](JsonView keyList, Requirement::Operator op) {
    for (const auto& key : keyList.texts()) {
      if (!labels.contains(key)) continue;
      Requirement own{key, op, {valueOf(labels, key)}};
      if (std::ranges::count(pods->requirements, own) == 0) pods->requirements.push_back(std::move(own));
    }
  };
  narrow(term["matchLabelKeys"], Requirement::Operator::in);
  narrow(term["mismatchLabelKeys"], Requirement::Operator::notIn);
  return pods;
}

std::vector<AffinityTerm> affinityTerms(JsonView affinity, const Labels& labels) {
  std::vector<AffinityTerm> terms;
  for (const auto term : affinity[required].items()) {
    terms.push_back({resolvedSelector(term, labels), term["namespaces"].texts(),
                     selector(term["namespaceSelector"]), term["topologyKey"].text()});
  }
  return terms;
}

std::vector<SpreadRule> spreadRules(JsonView constraints, const Labels& labels) {
  std::vector<SpreadRule> rules;
  for (const auto constraint : constraints.items()) {
    if (constraint["whenUnsatisfiable"].text() == "ScheduleAnyway") continue;
    rules.push_back({.pods = resolvedSelector(constraint, labels),
                     .matchLabelKeys = constraint["matchLabelKeys"].texts(),
                     .topologyKey = constraint["topologyKey"].text(),
                     .maxSkew = constraint["maxSkew"].count(1),
                     .minDomains = constraint["minDomains"].count(1),
                     .honoursNodeAffinity = constraint["nodeAffinityPolicy"].text() != "Ignore",
                     .honoursTaints = constraint["nodeTaintsPolicy"].text() == "Honor"});
  }
  return rules;
}

std::vector<HostPort> hostPorts(JsonView spec) {
  auto containers = spec["containers"].items();
  for (const auto container : spec["initContainers"].items()) {
    if (isSidecar(container)) containers.push_back(container);
  }
  std::vector<HostPort> taken;
  for (const auto container : containers) {
    for (const auto port : container["ports"].items()) {
      HostPort host{.address = port["hostIP"].text(), .port = port["hostPort"].count()};
      if (host.port == 0 && spec["hostNetwork"].flag()) host.port = port["containerPort"].count();
      if (host.address == "0.0.0.0") host.address.clear();
      if (port["protocol"].present()) host.protocol = port["protocol"].text();
      if (host.port > 0) taken.push_back(std::move(host));
    }
  }
  return taken;
}

void readMounts(JsonView spec, Folder& folder) {
  bool isMounted = false;
  for (const char* list : {"containers", "initContainers"}) {
    for (const auto container : spec[list].items()) {
      for (const auto mount : container["volumeMounts"].items()) {
        if (mount["name"].text() != folder.name) continue;
        isMounted = true;
        // What only an init container writes, it writes again in the next pod.
        const bool keepsRunning = std::string_view(list) == "containers" || isSidecar(container);
        if (keepsRunning && !mount["readOnly"].flag()) folder.mountPaths.push_back(mount["mountPath"].text());
      }
    }
  }
  folder.holdsNothing |= isMounted && folder.mountPaths.empty();
}

std::vector<Folder> folders(JsonView spec) {
  std::vector<Folder> found;
  for (const auto volume : spec["volumes"].items()) {
    const auto& hostType = volume["hostPath"]["type"].text();
    const bool isHostFolder =
        volume["hostPath"].present() && (hostType.empty() || hostType.starts_with("Directory"));
    if (!isHostFolder && !volume["emptyDir"].present() && !volume["ephemeral"].present()) continue;
    readMounts(spec,
               found.emplace_back(Folder{.name = volume["name"].text(),
                                         .hostPath = volume["hostPath"]["path"].text(),
                                         .holdsNothing = !volume["emptyDir"]["medium"].text().empty()}));
  }
  return found;
}

std::vector<int> containerPorts(JsonView spec) {
  std::vector<int> ports;
  for (const auto container : spec["containers"].items()) {
    for (const auto port : container["ports"].items()) ports.push_back(port["containerPort"].count());
  }
  return ports;
}

// Only Kubernetes' own action is sure to sleep, since an image may lack the command. Ports need not be
// declared, so any container may be the one that serves.
Duration preStopSleep(JsonView spec) {
  std::optional<int> shortest;
  for (const auto container : spec["containers"].items()) {
    const int seconds = std::max(0, container["lifecycle"]["preStop"]["sleep"]["seconds"].count());
    shortest = std::min(seconds, shortest.value_or(seconds));
  }
  return 1s * shortest.value_or(0);
}

bool hasProbe(JsonView container) {
  return container["readinessProbe"].present() || container["startupProbe"].present();
}

PodPhase phase(const std::string& name) {
  if (name == "Succeeded") return PodPhase::succeeded;
  if (name == "Failed") return PodPhase::failed;
  // "Unknown" is a pod that ran when it was last heard of.
  return name.empty() || name == "Pending" ? PodPhase::pending : PodPhase::running;
}

void readClaims(JsonView volumes, Pod& pod) {
  for (const auto source : volumes.items()) {
    if (const auto name = source["persistentVolumeClaim"]["claimName"]; name.present()) {
      pod.claims.push_back(name.text());
    } else if (source["ephemeral"].present()) {
      pod.ephemeralClaims.push_back(pod.name + "-" + source["name"].text());
    }
  }
}

void readContainer(JsonView container, Pod& pod) {
  constexpr int mostRestarts = 1'000'000'000;
  pod.restarts =
      std::min(mostRestarts, pod.restarts + std::clamp(container["restartCount"].count(), 0, mostRestarts));
  const auto present = container["state"]["terminated"];
  // A container that has done its work, as an init container does, has not crashed.
  const auto exit = present["exitCode"].count() != 0 ? present : container["lastState"]["terminated"];
  if (const auto at = exit["finishedAt"].time(); exit.present() && at >= pod.lastExitAt) {
    pod.lastExitAt = at;
    pod.lastExitReason = withoutLineBreaks(exit["reason"].text());
  }
}

std::string problem(JsonView status, const std::vector<JsonView>& containers) {
  JsonView waiting;
  for (const auto container : containers) {
    const auto state = container["state"]["waiting"];
    const auto& reason = state["reason"].text();
    if (reason.empty()) continue;
    // These two only say that something else comes first.
    if (reason != "PodInitializing" && reason != "ContainerCreating") return explanation(state);
    waiting = state;
  }
  if (waiting.present()) return explanation(waiting);
  const auto scheduled = status["conditions"].itemWith("type", "PodScheduled");
  if (scheduled["reason"].text() == "SchedulingGated") return explanation(scheduled);
  if (scheduled["status"].text() == "False")
    return "Unschedulable: " + withoutLineBreaks(scheduled["message"].text());
  const auto unready = explanation(status["conditions"].itemWith("type", "Ready"));
  return unready.empty() ? explanation(status) : unready;
}

// Meshes and secret stores inject these, and nothing tells them that a Job has ended.
bool isProxy(JsonView container) {
  const std::string& name = container["name"].text();
  return name.ends_with("-proxy") || name == "envoy" || name == "daprd" || name == "vault-agent";
}

bool runs(JsonView container) {
  return container["state"]["running"].present();
}

bool onlyProxiesRun(const std::vector<JsonView>& containers) {
  const auto hasEnded = [](JsonView container) { return container["state"]["terminated"].present(); };
  return std::ranges::any_of(containers, hasEnded) && std::ranges::any_of(containers, runs) &&
         std::ranges::all_of(containers,
                             [&](JsonView container) { return hasEnded(container) || isProxy(container); });
}

void readStatus(JsonView status, Pod& pod) {
  pod.phase = phase(status["phase"].text());
  pod.startedAt = status["startTime"].time();
  const auto ready = status["conditions"].itemWith("type", "Ready");
  pod.ready = ready["status"].text() == "True";
  pod.withdrawn = !pod.ready && ready["reason"].text() == withdrawnReason;
  auto containers = status["initContainerStatuses"].items();
  for (const auto container : status["containerStatuses"].items()) containers.push_back(container);
  for (const auto container : containers) readContainer(container, pod);
  pod.anyContainerRuns = std::ranges::any_of(containers, runs);
  if (pod.ready) {
    pod.readySince = ready["lastTransitionTime"].time();
    pod.containersReadySince =
        status["conditions"].itemWith("type", "ContainersReady")["lastTransitionTime"].time();
  } else {
    pod.unreadySince = ready["lastTransitionTime"].time().value_or(pod.createdAt);
    pod.onlyProxiesRun = pod.spec->runsToCompletion && onlyProxiesRun(status["containerStatuses"].items());
    pod.problem = problem(status, containers);
  }
}

}  // namespace

PodSpec podSpec(JsonView spec, const Labels& labels) {
  PodSpec decoded;
  decoded.requests = total(spec, "requests");
  decoded.limits = total(spec, "limits");
  decoded.nodeSelector = spec["nodeSelector"].textMap();
  decoded.nodeAffinity = nodeTerms(spec["affinity"]["nodeAffinity"][required]);
  for (const auto toleration : spec["tolerations"].items()) {
    decoded.tolerations.push_back({toleration["key"].text(), toleration["operator"].text() == "Exists",
                                   toleration["value"].text(), toleration["effect"].text()});
  }
  decoded.affinity = affinityTerms(spec["affinity"]["podAffinity"], labels);
  decoded.antiAffinity = affinityTerms(spec["affinity"]["podAntiAffinity"], labels);
  decoded.spread = spreadRules(spec["topologySpreadConstraints"], labels);
  decoded.hostPorts = hostPorts(spec);
  decoded.folders = folders(spec);
  if (!decoded.folders.empty()) decoded.containerPorts = containerPorts(spec);
  decoded.priority = spec["priority"].count();
  decoded.priorityClass = spec["priorityClassName"].text();
  decoded.preempts = spec["preemptionPolicy"].text() != "Never";
  const auto& scheduler = spec["schedulerName"].text();
  decoded.defaultScheduler = scheduler.empty() || scheduler == "default-scheduler";
  const auto& restart = spec["restartPolicy"].text();
  decoded.runsToCompletion = !restart.empty() && restart != "Always";
  decoded.hasDeadline = spec["activeDeadlineSeconds"].present();
  decoded.gracePeriod = std::chrono::seconds(spec["terminationGracePeriodSeconds"].count(30));
  decoded.preStopSleep = std::min(preStopSleep(spec), decoded.gracePeriod);
  for (const auto gate : spec["readinessGates"].items())
    decoded.readinessGates.push_back(gate["conditionType"].text());
  decoded.lacksProbe =
      decoded.readinessGates.empty() && std::ranges::none_of(spec["containers"].items(), hasProbe);
  return decoded;
}

Pod pod(JsonView object, SpecPool& specs) {
  const auto metadata = object["metadata"];
  Pod decoded;
  decoded.ns = metadata["namespace"].text();
  decoded.name = metadata["name"].text();
  decoded.uid = metadata["uid"].text();
  decoded.resourceVersion = metadata["resourceVersion"].text();
  decoded.createdAt = metadata["creationTimestamp"].time().value_or(WallTime());
  decoded.deletedAt = metadata["deletionTimestamp"].time();
  decoded.labels = specs.share(metadata["labels"].textMap());
  decoded.annotations = metadata["annotations"].textMap(keys::keptAnnotation);
  decoded.finalizers = metadata["finalizers"].texts();
  decoded.controller = controllerOf(metadata);
  decoded.spec = specs.share(podSpec(object["spec"], decoded.labels));
  decoded.node = object["spec"]["nodeName"].text();
  decoded.hasEvictionResponders = object["spec"]["evictionResponders"].present();
  readClaims(object["spec"]["volumes"], decoded);
  readStatus(object["status"], decoded);
  applyWithdrawalNote(decoded);
  return decoded;
}

}  // namespace snp::decode
