// Longhorn keeps each volume's replicas on the nodes' disks. It moves them all off a cordoned node only under
// one of its drain policies.
#include <fmt/format.h>

#include <algorithm>

#include "addons/add_on.h"
#include "base/text.h"

namespace snp::addons {
namespace {

constexpr const char* driver = "driver.longhorn.io";
constexpr const char* apiVersion = "longhorn.io/v1beta2";
constexpr const char* defaultPolicy = "block-if-contains-last-replica";
constexpr const char* movingPolicy = "block-for-eviction";

bool runs(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.volumes,
                             [](const auto& entry) { return entry.second.driver == driver; }) ||
         controllerWith(snapshot, "app", "longhorn-manager") != nullptr;
}

// None of these ends, though it has restartPolicy: Never.
std::optional<Role> role(const Pod& pod) {
  if (!pod.spec->runsToCompletion || !pod.controller) return std::nullopt;
  const std::string& kind =
      pod.controller->apiVersion.starts_with("longhorn.io/") ? pod.controller->kind : "";
  const std::string& component = valueOf(pod.labels, "longhorn.io/component");
  if (kind == "InstanceManager" || component == "instance-manager" || kind == "BackingImageManager")
    return Role::servesItsNode;
  return kind == "ShareManager" ? std::optional(Role::isRestarted) : std::nullopt;
}

// The replicas in it are judged one by one.
std::optional<bool> hasData(const Labels& labels, const Folder& folder, bool /*hasClaims*/) {
  const bool isItsPod =
      valueOf(labels, "app").starts_with("longhorn-") || labels.contains("longhorn.io/component");
  return isItsPod && !folder.hostPath.empty() ? std::optional(false) : std::nullopt;
}

void addReplica(const Labels& replica, ReplicatedVolume& volume) {
  const auto isSet = [&](const char* field) { return !valueOf(replica, field).empty(); };
  const std::string& node = valueOf(replica, "/spec/nodeID");
  // One that has never been healthy holds nothing yet. One that has failed may be all that can be salvaged.
  if (node.empty() || (!isSet("/spec/healthyAt") && !isSet("/spec/lastHealthyAt"))) return;
  volume.dataOn.insert(node);
  // During an engine's upgrade or a migration, a second object stands for the same files.
  const bool isStandBy = valueOf(replica, "/spec/active") == "false";
  if (isSet("/spec/healthyAt") && !isSet("/spec/failedAt") && !isSet("/metadata/deletionTimestamp") &&
      !isStandBy)
    volume.healthyOn.push_back(node);
}

Store readStore(const Snapshot& snapshot) {
  Store store{"Longhorn", driver};
  for (const auto& [key, volume] : inNamespace(snapshot.customObjects, "volumes.longhorn.io")) {
    const auto wanted = parseInteger(valueOf(volume.fields, "/spec/numberOfReplicas")).value_or(1);
    store.volumes[volume.name].copiesWanted = static_cast<int>(std::clamp<int64_t>(wanted, 1, 100));
  }
  for (const auto& [key, replica] : inNamespace(snapshot.customObjects, "replicas.longhorn.io")) {
    const auto volume = store.volumes.find(valueOf(replica.fields, "/spec/volumeName"));
    if (volume != store.volumes.end()) addReplica(replica.fields, volume->second);
  }
  std::string ns = "longhorn-system";
  std::string policy = defaultPolicy;
  for (const auto& [key, setting] : inNamespace(snapshot.customObjects, "settings.longhorn.io")) {
    if (setting.name != "node-drain-policy") continue;
    ns = valueOf(setting.fields, "/metadata/namespace");
    policy = valueOf(setting.fields, "/value");
  }
  if (policy != movingPolicy) store.whyCopiesStay = "its node-drain-policy is " + policy;
  store.holdsLastCopy = policy == defaultPolicy;
  store.howToMoveCopies = fmt::format(
      R"(Run `kubectl -n {} patch settings.longhorn.io node-drain-policy --type merge -p '{{"value":"{}"}}'`.)",
      ns, movingPolicy);
  return store;
}

}  // namespace

AddOn longhorn() {
  return {.roleOf = role,
          .keepsData = hasData,
          .isInstalled = runs,
          .kinds = {{apiVersion, "volumes", {"/spec/numberOfReplicas"}},
                    {apiVersion,
                     "replicas",
                     {"/spec/volumeName", "/spec/nodeID", "/spec/active", "/spec/healthyAt",
                      "/spec/lastHealthyAt", "/spec/failedAt", "/metadata/deletionTimestamp"}},
                    {apiVersion, "settings", {"/value", "/metadata/namespace"}}},
          .store = readStore};
}

}  // namespace snp::addons
