#include "plan/removal/copies.h"

#include <algorithm>

#include "addons/add_on.h"
#include "base/text.h"
#include "model/keys.h"

namespace snp {
namespace {

struct ShortVolume {
  std::string name;  // its claim's, if it has one
  const addons::ReplicatedVolume* volume;
  int64_t safeCopies = 0;
};

// Another pool's rollout may be about to remove a node too.
bool stays(const Snapshot& snapshot, const Names& leaving, const std::string& name) {
  const Node* node = lookUp(snapshot.nodes, name);
  return node != nullptr && node->ready && !leaving.contains(name) &&
         !(node->unschedulable && node->labels.contains(keys::leaving));
}

Labels claimsByHandle(const Snapshot& snapshot, const addons::Store& store) {
  Labels claims;
  for (const auto& [name, volume] : snapshot.volumes) {
    if (volume.driver == store.driver && !volume.retainedFor.empty())
      claims[volume.handle] = volume.retainedFor;
  }
  for (const auto& [key, claim] : snapshot.claims) {
    const Volume* volume = lookUp(snapshot.volumes, claim.volume);
    if (volume != nullptr && volume->driver == store.driver) claims[volume->handle] = key;
  }
  return claims;
}

std::vector<ShortVolume> shortVolumesOf(const addons::Store& store, const Snapshot& snapshot,
                                        const RolloutSettings& settings, const DataCheck& check) {
  const Labels claims = claimsByHandle(snapshot, store);
  const Names givenUp = claimsGivenUp(snapshot, settings);
  const auto leaves = [&](const std::string& node) { return check.leaving.contains(node); };
  const auto isSafe = [&](const std::string& node) { return stays(snapshot, check.leaving, node); };
  std::vector<ShortVolume> found;
  for (const auto& [handle, volume] : store.volumes) {
    const std::string& claim = valueOf(claims, handle);
    const auto safeCopies = std::ranges::count_if(volume.healthyOn, isSafe);
    const bool isGivenUp = givenUp.contains(claim) || check.givenUpEarlier.contains(claim);
    const bool isHeld = store.holdsLastCopy && safeCopies == 0;
    if (std::ranges::none_of(volume.dataOn, leaves) || (isGivenUp && !isHeld)) continue;
    if (safeCopies < volume.copiesWanted)
      found.push_back({claim.empty() ? handle : claim, &volume, safeCopies});
  }
  return found;
}

std::string namesOf(const std::vector<ShortVolume>& volumes) {
  std::vector<std::string> names;
  names.reserve(volumes.size());
  for (const ShortVolume& volume : volumes) names.push_back(volume.name);
  return listSome(names);
}

// Unless the store has been allowed to put two copies on one node.
bool needsMoreNodes(const addons::ReplicatedVolume& volume, int nodes) {
  const bool sharesNodes =
      Names(volume.healthyOn.begin(), volume.healthyOn.end()).size() < volume.healthyOn.size();
  return volume.copiesWanted > nodes && !sharesNodes;
}

}  // namespace

std::optional<Wait> awaitCopies(const Snapshot& snapshot, const RolloutSettings& settings,
                                const DataCheck& check) {
  for (const addons::Store& store : addons::storesIn(snapshot)) {
    const std::vector<ShortVolume> volumes = shortVolumesOf(store, snapshot, settings, check);
    if (volumes.empty()) continue;
    const ShortVolume& first = volumes.front();
    const std::string others =
        volumes.size() > 1 ? fmt::format(", and {} too", counted(std::ssize(volumes) - 1, "other volume"))
                           : "";
    return Wait{
        fmt::format("{} to copy volume {} to nodes that stay, which have {} of its {}{}", store.name,
                    first.name, first.safeCopies, counted(first.volume->copiesWanted, "replica"), others),
        store.whyCopiesStay.empty()
            ? fmt::format("Check that {} has room for replicas on the new nodes, or raise rollout.timeout.",
                          store.name)
            : store.howToMoveCopies};
  }
  return std::nullopt;
}

Findings checkCopies(const Snapshot& snapshot, const RolloutSettings& settings, const DataCheck& check,
                     int nodesLeft) {
  Findings findings;
  for (const addons::Store& store : addons::storesIn(snapshot)) {
    std::vector<ShortVolume> volumes = shortVolumesOf(store, snapshot, settings, check);
    if (volumes.empty()) continue;
    const std::string onOldNodes = fmt::format("the old nodes hold replicas of {} ({})",
                                               counted(std::ssize(volumes), "volume"), namesOf(volumes));
    if (store.whyCopiesStay.empty()) {
      findings.push_back({codes::copiesMove, store.name, onOldNodes,
                          "No machine goes until they have been rebuilt on nodes that stay. The estimate "
                          "leaves that time out."});
    } else {
      findings.push_back(
          {codes::copiesStay, store.name,
           fmt::format("{}, and it does not move them, since {}", onOldNodes, store.whyCopiesStay),
           store.howToMoveCopies});
    }
    std::erase_if(volumes,
                  [&](const ShortVolume& volume) { return !needsMoreNodes(*volume.volume, nodesLeft); });
    if (volumes.empty()) continue;
    findings.push_back({codes::noRoom, store.name,
                        fmt::format("{} would remain, too few for all replicas of {}",
                                    counted(nodesLeft, "node"), namesOf(volumes)),
                        "Keep more nodes, or lower the number of replicas."});
  }
  return findings;
}

}  // namespace snp
