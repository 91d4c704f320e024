#include "kube/kinds.h"

#include <algorithm>

#include "addons/add_on.h"
#include "kube/decode.h"
#include "kube/workloads/workload_kind.h"

namespace snp {
namespace {

std::string namespacedName(JsonView object) {
  const auto& ns = object["metadata"]["namespace"].text();
  return (ns.empty() ? "" : ns + "/") + object["metadata"]["name"].text();
}

template <class T>
struct Storage {
  Table<T> Snapshot::*table;
  std::function<T(JsonView, SpecPool&)> decode;
  std::function<std::string(JsonView)> keyOf = namespacedName;
  // Set where several kinds share the table.
  std::function<bool(const typename Table<T>::value_type&)> owns;
};

template <class T>
Kind stored(Kind kind, const Storage<T>& storage) {
  const auto table = storage.table;
  kind.keyOf = storage.keyOf;
  kind.decode = [storage](JsonView object, SpecPool& specs, Snapshot& into) {
    (into.*storage.table).insert_or_assign(storage.keyOf(object), storage.decode(object, specs));
  };
  kind.noteChange = [table](const std::string& key, Changes& changes) { changes.note(table, key); };
  kind.moveOne = [table](const std::string& key, Snapshot& from, Snapshot& to) {
    (to.*table).erase(key);
    (to.*table).insert((from.*table).extract(key));
  };
  kind.moveAll = [table, owns = storage.owns](Snapshot& from, Snapshot& to) {
    if (owns) {
      std::erase_if(to.*table, owns);
      (to.*table).merge(from.*table);
    } else {
      to.*table = std::exchange(from.*table, {});
    }
  };
  return kind;
}

template <class T>
Storage<T> in(Table<T> Snapshot::*table, T (*decodeOne)(JsonView)) {
  return {table, [decodeOne](JsonView object, SpecPool&) { return decodeOne(object); }};
}

bool ownsAnything(const WorkloadKind& kind, const Snapshot& snapshot) {
  const auto owns = [&](const std::optional<OwnerReference>& owner) {
    return owner && kind.isKindOf(*owner);
  };
  return std::ranges::any_of(snapshot.controllers,
                             [&](const auto& entry) { return owns(entry.second.owner); }) ||
         std::ranges::any_of(snapshot.pods, [&](const auto& entry) { return owns(entry.second.controller); });
}

Kind controllers(const WorkloadKind& workload) {
  return stored<Controller>(
      {.apiVersion = workload.apiVersion,
       .resource = workload.resource,

       .custom = workload.custom ? &workload : nullptr,
       .isNeeded = workload.custom ? std::function([&workload](const Snapshot& snapshot) {
         return ownsAnything(workload, snapshot);
       })
                                   : nullptr},
      {&Snapshot::controllers,
       [&workload](JsonView object, SpecPool& specs) { return workload.decode(object, specs); },
       [](JsonView object) { return object["metadata"]["uid"].text(); },
       [&workload](const auto& entry) { return entry.second.kind == workload.kind; }});
}

Kind webhooks(const std::string& resource, const std::string& name) {
  auto storage = in(&Snapshot::webhooks, decode::webhooks);
  storage.keyOf = [name](JsonView object) { return name + "/" + namespacedName(object); };
  storage.owns = [name](const auto& entry) { return entry.first.starts_with(name + "/"); };
  return stored({"admissionregistration.k8s.io/v1", resource}, storage);
}

Kind leases() {
  auto storage = in(&Snapshot::leases, decode::lease);
  storage.keyOf = [](JsonView object) { return object["metadata"]["name"].text(); };
  return stored({"coordination.k8s.io/v1", "leases", true}, storage);
}

Kind endpointSlices() {
  auto storage = in(&Snapshot::slices, decode::endpointSlice);
  storage.keyOf = [](JsonView object) {
    const auto metadata = object["metadata"];
    return metadata["namespace"].text() + "/" + metadata["labels"]["kubernetes.io/service-name"].text() +
           "/" + metadata["name"].text();
  };
  return stored({"discovery.k8s.io/v1", "endpointslices"}, storage);
}

bool hasExtendedRequest(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.pods, [](const auto& entry) {
    return std::ranges::any_of(entry.second.spec->requests, [](const auto& request) {
      return request.first.find('/') != std::string::npos;
    });
  });
}

// Kubernetes serves them since 1.34.
Kind deviceClasses() {
  return stored({.apiVersion = "resource.k8s.io/v1",
                 .resource = "deviceclasses",

                 .isNeeded = hasExtendedRequest},
                in(&Snapshot::deviceClasses, decode::extendedResourceName));
}

Kind customObjects(const addons::AddOn& addOn, const addons::WatchedKind& kind) {
  const std::string prefix = kind.key() + "/";
  const auto decodeFields = [&kind](JsonView object, SpecPool&) {
    CustomObject decoded{object["metadata"]["name"].text()};
    for (const std::string& pointer : kind.fields) decoded.fields[pointer] = object.at(pointer).scalar();
    return decoded;
  };
  return stored<CustomObject>(
      {.apiVersion = kind.apiVersion, .resource = kind.resource, .isNeeded = addOn.isInstalled},
      {&Snapshot::customObjects, decodeFields,
       [prefix](JsonView object) { return prefix + namespacedName(object); },
       [prefix](const auto& entry) { return entry.first.starts_with(prefix); }});
}

std::vector<Kind> makeKinds() {
  // Pods take longest, so they start first. The functions below rely on the order of the first three.
  std::vector<Kind> kinds{
      stored<Pod>({"v1", "pods"}, {&Snapshot::pods, decode::pod}),
      stored({"v1", "nodes"}, in(&Snapshot::nodes, decode::node)),
      leases(),
      stored({"policy/v1", "poddisruptionbudgets"}, in(&Snapshot::budgets, decode::budget)),
      stored({"v1", "services"}, in(&Snapshot::services, decode::service)),
      endpointSlices(),
      stored({"v1", "persistentvolumeclaims"}, in(&Snapshot::claims, decode::claim)),
      stored({"v1", "persistentvolumes"}, in(&Snapshot::volumes, decode::volume)),
      stored({"storage.k8s.io/v1", "volumeattachments"}, in(&Snapshot::attachments, decode::attachment)),
      stored({"networking.k8s.io/v1", "networkpolicies"},
             in(&Snapshot::networkPolicies, decode::networkPolicy)),
      stored({"v1", "resourcequotas"}, in(&Snapshot::quotas, decode::quota)),
      stored({"v1", "namespaces"}, in(&Snapshot::namespaces, decode::namespaceLabels)),
      stored({"storage.k8s.io/v1", "csinodes"}, in(&Snapshot::attachLimits, decode::attachLimits)),
      deviceClasses(),
      webhooks("validatingwebhookconfigurations", "ValidatingWebhookConfiguration"),
      webhooks("mutatingwebhookconfigurations", "MutatingWebhookConfiguration"),
  };
  for (const WorkloadKind& workload : workloadKinds()) kinds.push_back(controllers(workload));
  for (const addons::AddOn& addOn : addons::all()) {
    for (const addons::WatchedKind& kind : addOn.kinds) kinds.push_back(customObjects(addOn, kind));
  }
  return kinds;
}

}  // namespace

const std::vector<Kind>& allKinds() {
  static const std::vector<Kind> kinds = makeKinds();
  return kinds;
}

const Kind& podKind() {
  return allKinds()[0];
}

const Kind& nodeKind() {
  return allKinds()[1];
}

const Kind& leaseKind() {
  return allKinds()[2];
}

}  // namespace snp
