#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/labels.h"
#include "model/node.h"
#include "model/shared_labels.h"
#include "model/traits.h"

namespace snp {

// One alternative of a node affinity. A term with no requirement at all matches no node.
struct NodeTerm {
  Selector labels;
  Selector fields;  // on the key "metadata.name"

  bool matches(const Node& node) const;
  bool operator==(const NodeTerm&) const = default;
};

// Whether any of the alternatives allows the node. None means no constraint.
bool allows(const std::vector<NodeTerm>& terms, const Node& node);

// A required pod affinity or anti-affinity.
struct AffinityTerm {
  std::optional<Selector> pods;  // none: no pod
  std::vector<std::string> namespaces;
  std::optional<Selector> namespaceSelector;  // with neither, the pod's own namespace
  std::string topologyKey;

  bool operator==(const AffinityTerm&) const = default;
};

// A topology spread constraint with DoNotSchedule.
struct SpreadRule {
  std::optional<Selector> pods;  // none: no pod
  std::vector<std::string> matchLabelKeys;
  std::string topologyKey;
  int maxSkew = 1;
  int minDomains = 1;
  bool honoursNodeAffinity = true;
  bool honoursTaints = false;

  bool operator==(const SpreadRule&) const = default;
};

struct HostPort {
  std::string protocol = "TCP";
  std::string address;  // empty: all
  int port = 0;

  bool operator==(const HostPort&) const = default;
};

// A volume whose files stay on the pod's node, or end with the pod: an emptyDir, a hostPath or an ephemeral
// one.
struct Folder {
  std::string name;
  std::vector<std::string> mountPaths;  // where a container may write to it
  std::string hostPath;                 // empty unless it is one
  bool holdsNothing = false;            // it is in memory, or every container only reads it

  bool operator==(const Folder&) const = default;
};

// What decides where a pod can run and how it stops. Pods that are alike share one.
struct PodSpec {
  Resources requests;  // as the scheduler sums them: with init containers, sidecars and overhead
  Resources limits;
  Labels nodeSelector;
  std::vector<NodeTerm> nodeAffinity;
  std::vector<Toleration> tolerations;
  std::vector<AffinityTerm> affinity;
  std::vector<AffinityTerm> antiAffinity;
  std::vector<SpreadRule> spread;
  std::vector<HostPort> hostPorts;
  int priority = 0;
  std::string priorityClass;
  bool preempts = true;
  bool defaultScheduler = true;
  bool runsToCompletion = false;  // restartPolicy is not Always
  bool hasDeadline = false;       // activeDeadlineSeconds
  Duration gracePeriod = 30s;
  Duration preStopSleep = 0s;  // how long it is sure to go on serving once it is told to stop
  bool lacksProbe = false;     // so it reads Ready as soon as it has started
  std::vector<std::string> readinessGates;
  std::vector<Folder> folders;
  std::vector<int> containerPorts;

  bool tolerates(const Taint& taint) const;
  // By node selector and node affinity alone.
  bool selects(const Node& node) const;
  // Whether either of those mentions the node label.
  bool selectsOn(std::string_view key) const;
  bool operator==(const PodSpec&) const = default;
};

struct OwnerReference {
  std::string apiVersion;
  std::string kind;
  std::string name;
  std::string uid;
  Traits traits;
};

enum class PodPhase { pending, running, succeeded, failed };

struct Pod {
  std::string ns;
  std::string name;
  std::string uid;
  std::string resourceVersion;
  WallTime createdAt;
  std::optional<WallTime> deletedAt;  // the end of its grace period
  SharedLabels labels;
  Labels annotations;  // only those that keptAnnotation() names
  std::vector<std::string> finalizers;
  std::optional<OwnerReference> controller;
  std::shared_ptr<const PodSpec> spec;       // never null
  std::vector<std::string> claims;           // names of the PersistentVolumeClaims that outlive it
  std::vector<std::string> ephemeralClaims;  // and of those that are made anew for each pod
  std::string node;                          // empty until scheduled
  PodPhase phase = PodPhase::pending;
  bool ready = false;
  bool withdrawn = false;  // we have taken it out of its Services, so it is not `ready`: see withdrawal.h
  std::optional<WallTime> readySince;
  std::optional<WallTime> containersReadySince;  // which a withdrawal does not reset
  std::optional<WallTime> unreadySince;
  bool anyContainerRuns = false;
  bool hasEvictionResponders = false;
  bool onlyProxiesRun = false;  // its own containers have ended, and sidecars keep it running
  std::optional<WallTime> startedAt;
  int restarts = 0;  // of all containers
  std::optional<WallTime> lastExitAt;
  std::string lastExitReason;  // such as OOMKilled
  std::string problem;         // why it is not ready: "ImagePullBackOff: ...", "Unschedulable: ..."

  std::string key() const { return ns + "/" + name; }
  // The number that its name ends in, or 0.
  int64_t ordinal() const;
  // Why it is not ready, in one word: "ImagePullBackOff".
  std::string reason() const { return problem.substr(0, problem.find(':')); }
  bool finished() const { return phase == PodPhase::succeeded || phase == PodPhase::failed; }
  bool terminating() const { return deletedAt.has_value(); }
  bool serving() const { return ready && !terminating() && !finished(); }
};

}  // namespace snp
