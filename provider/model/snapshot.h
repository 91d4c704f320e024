#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/amount.h"
#include "model/node.h"
#include "model/pod.h"

namespace snp {

// An object that runs pods, such as a Deployment. kube/workloads/ has one file for each kind.
struct Controller {
  std::string kind;
  std::string ns;
  std::string name;
  std::string uid;
  std::optional<OwnerReference> owner;  // its own controller
  std::string apiVersion;
  Traits traits;
  bool deleting = false;
  int64_t generation = 0;
  int64_t observedGeneration = 0;
  int replicas = 0;  // wanted
  Selector selector;
  Duration minReady = 0s;
  bool ordered = false;  // it starts a pod only once those with lower ordinals are ready
  std::string problem;   // why it cannot create pods

  // Pods of an older template remain, and the controller is to replace them. Not set for a StatefulSet
  // that waits by design (OnDelete, a partition).
  bool updating = false;
  bool stalled = false;   // the update will not end by itself: it is paused, or past its deadline
  bool inCanary = false;  // the update gives each version a share, which moving a pod would disturb

  // Of a kind whose pods name their template by keys::revisionHash. A pod comes back with `updateRevision`,
  // unless its ordinal is below the partition.
  std::string currentRevision;
  std::string updateRevision;
  int64_t partition = 0;

  // These three are for a kind with a `hashLabel`.
  bool recreate = false;
  Amount maxSurge{25, true};
  std::string routesByHash;  // what sends its traffic by the hash label, which a surged pod would lack

  // Its pod template, with the tolerations that a DaemonSet adds. Null if the template is another object's.
  std::shared_ptr<const PodSpec> podSpec;
  Labels podLabels;
  std::string image;  // of its first container

  std::vector<std::string> claims;          // that all of its pods mount
  std::vector<std::string> claimTemplates;  // a pod's claim is <template>-<name>-<ordinal>

  bool hasSeenLastEdit() const { return observedGeneration >= generation; }
  bool isAtRest() const { return hasSeenLastEdit() && !updating; }
};

struct Budget {
  std::string ns;
  std::string name;
  std::string resourceVersion;
  std::optional<Selector> selector;  // none: no pod
  std::optional<Amount> minAvailable;
  std::optional<Amount> maxUnavailable;
  bool alwaysEvictsUnready = false;
  bool operatorOwned = false;  // it has an owner reference
  bool statusCurrent = true;   // observedGeneration has caught up
  bool syncFailed = false;
  int disruptionsAllowed = 0;
  int currentHealthy = 0;
  int desiredHealthy = 0;

  std::string key() const { return ns + "/" + name; }
};

struct Service {
  std::string ns;
  std::string name;
  Labels selector;  // empty: no pod
  bool loadBalancer = false;
  bool localTraffic = false;           // externalTrafficPolicy: Local
  std::vector<int> nodePorts;          // with healthCheckNodePort
  std::vector<std::string> addresses;  // of its balancer
  bool headless = false;
  bool publishesUnready = false;  // publishNotReadyAddresses
  bool nodeLocal = false;         // internalTrafficPolicy: Local, so each node calls only its own pod
  bool onlyMetrics = false;       // by the names of its ports
  bool podTargets = false;        // it asks for a balancer that sends straight to its pods

  Labels healthCheck;  // its annotations about its balancer's health check

  // Whatever sends to a node port, such as the balancer of an Ingress or a Gateway, is outside the cluster.
  bool isExposed() const { return loadBalancer || !nodePorts.empty(); }

  std::string key() const { return ns + "/" + name; }
};

// The pods that one of a Service's EndpointSlices lists, as sorted uids.
struct EndpointSlice {
  std::vector<std::string> ready;
  std::vector<std::string> unready;
};

struct NetworkPolicy {
  std::string ns;
  std::string name;
  Selector pods;
  std::vector<Selector> peers;  // every podSelector of its rules
};

struct Claim {
  std::string volume;        // empty until bound
  bool singleNode = false;   // neither ReadWriteMany nor ReadOnlyMany
  bool ephemeral = false;    // it is deleted with its pod
  std::string selectedNode;  // where its volume was provisioned
  Labels labels;
  bool deleting = false;  // it goes once no pod mounts it
};

struct Volume {
  std::string driver;  // CSI; empty for others
  std::string handle;
  bool local = false;                  // a `local` or `hostPath` source
  std::vector<NodeTerm> nodeAffinity;  // with the zone and region labels of older volumes
  std::string retainedFor;             // "namespace/name" of the deleted claim whose data it keeps
};

struct VolumeAttachment {
  std::string node;
  std::string volume;
  std::optional<WallTime> detachingSince;
  std::string detachError;
};

struct Quota {
  std::string ns;
  std::string name;
  bool scoped = false;  // it covers only some pods
  // By the quota's own names ("pods", "requests.cpu"), in the units of Resources.
  Resources hard;
  Resources used;
};

struct Webhook {
  std::string name;
  std::string service;  // "namespace/name"; empty for a URL
  bool failsClosed = true;
  bool onPodCreation = false;
  bool onEviction = false;
  Selector namespaces;
  Selector objects;
  std::string path;  // of its Service
};

// An object of a kind that an add-on reads: see WatchedKind.
struct CustomObject {
  std::string name;
  Labels fields;  // by JSON pointer, as text
};

struct Lease {
  std::string name;
  std::string resourceVersion;  // empty: not stored yet
  std::string holder;           // empty: released
  Duration duration = 0s;
  WallTime acquiredAt;
  WallTime renewedAt;
};

template <class T>
using Table = std::map<std::string, T, std::less<>>;

// What we know of a cluster. Tables are keyed by "namespace/name", or by name where there is no namespace.
struct Snapshot {
  Table<Node> nodes;
  Table<Pod> pods;
  Table<Controller> controllers;  // by uid
  Table<Budget> budgets;
  Table<Service> services;
  Table<EndpointSlice> slices;  // by "namespace/service/name"
  Table<NetworkPolicy> networkPolicies;
  Table<Claim> claims;
  Table<Volume> volumes;
  Table<VolumeAttachment> attachments;
  Table<Resources> attachLimits;     // by node, then CSI driver
  Table<std::string> deviceClasses;  // the extended resource that each provides, if any
  Table<Quota> quotas;
  Table<Labels> namespaces;
  Table<std::vector<Webhook>> webhooks;  // by "kind/name" of their configuration
  Table<Lease> leases;                   // ours, by name
  Table<CustomObject> customObjects;     // by "resource.group/namespace/name"
};

// Null when the key is absent.
template <class T>
const T* lookUp(const Table<T>& table, std::string_view key) {
  const auto found = table.find(key);
  return found == table.end() ? nullptr : &found->second;
}

// The entries of a table whose keys are "namespace/name". With a Service's key, they are its slices.
template <class T>
auto inNamespace(const Table<T>& table, const std::string& ns) {
  struct Range {
    typename Table<T>::const_iterator first, last;
    auto begin() const { return first; }
    auto end() const { return last; }
  };
  // '0' follows '/'.
  return Range{table.lower_bound(ns + "/"), table.lower_bound(ns + "0")};
}

}  // namespace snp
