#include "plan/removal/local_data.h"

#include <algorithm>

#include <set>
#include "addons/add_on.h"
#include "base/text.h"
#include "plan/data_folders.h"
#include "plan/node_marks.h"
#include "plan/overrides.h"

namespace snp {
namespace {

constexpr const char* nameField = "metadata.name";

// CSI drivers for node-local disks each have a key of their own, such as topology.topolvm.io/node.
bool namesNodes(const Snapshot& snapshot, const Requirement& requirement) {
  if (requirement.op != Requirement::Operator::in || requirement.values.empty()) return false;
  const std::string key = lowerCase(requirement.key);
  const std::initializer_list<std::string_view> endings = {nameField, "hostname", "host",
                                                           "node",    "nodeid",   "nodename"};
  return std::ranges::any_of(endings, [&](std::string_view ending) { return key.ends_with(ending); }) ||
         snapshot.nodes.contains(requirement.values.front());
}

// For each alternative of the volume's affinity, the requirement that lists its nodes. Empty unless all have
// one.
std::vector<const Requirement*> nodeListsOf(const Snapshot& snapshot, const Volume& volume) {
  std::vector<const Requirement*> lists;
  for (const NodeTerm& term : volume.nodeAffinity) {
    const Requirement* list = nullptr;
    for (const Selector* part : {&term.labels, &term.fields}) {
      for (const Requirement& requirement : part->requirements) {
        if (namesNodes(snapshot, requirement)) list = &requirement;
      }
    }
    if (list == nullptr) return {};
    lists.push_back(list);
  }
  return lists;
}

bool listsOneNode(const std::vector<const Requirement*>& lists) {
  return lists.size() == 1 && lists.front()->values.size() == 1;
}

const Volume* persistentVolumeOf(const Snapshot& snapshot, const std::string& claimKey) {
  const Claim* claim = lookUp(snapshot.claims, claimKey);
  return claim == nullptr || claim->ephemeral ? nullptr : lookUp(snapshot.volumes, claim->volume);
}

// The claim's own name in a StatefulSet is <template>-<StatefulSet>-<ordinal>.
std::string withoutOrdinal(const std::string& claimKey) {
  const size_t dash = claimKey.rfind('-');
  return dash != std::string::npos && parseInteger(claimKey.substr(dash + 1)) ? claimKey.substr(0, dash) : "";
}

struct LocalVolume {
  std::string claim;  // "namespace/name"
  const Volume* volume = nullptr;
  bool retained = false;  // its claim has been deleted
  std::string kind;
  std::string workload;  // the name of one that uses it, and has not given it up if there is such a one
  Names mountedOn;
  bool givenUp = false;
  const addons::Store* store = nullptr;  // if it has copies on several nodes
};

// Every local volume that holds someone's data, with who uses it.
class LocalVolumes {
 public:
  LocalVolumes(const Snapshot& snapshot, const RolloutSettings& settings)
      : snapshot_(snapshot), settings_(settings), stores_(addons::storesIn(snapshot)) {
    for (const auto& [key, claim] : snapshot.claims) add(key, persistentVolumeOf(snapshot, key), false);
    for (const auto& [name, volume] : snapshot.volumes) {
      if (!volume.retainedFor.empty()) add(volume.retainedFor, &volume, true);
    }
    if (volumes_.empty()) return;
    findUsers();
    for (LocalVolume& local : volumes_) {
      findUser(local);
      local.givenUp |= overrideOfClaim(local.claim).allowDataLoss;
    }
  }

  const std::vector<LocalVolume>& all() const { return volumes_; }

 private:
  struct User {
    std::string kind;
    std::string workload;
    bool givesUpData = false;
    std::string node;
  };

  void add(const std::string& claim, const Volume* volume, bool retained) {
    if (volume == nullptr) return;
    const auto store = std::ranges::find(stores_, volume->driver, &addons::Store::driver);
    if (volume->local || !nodeListsOf(snapshot_, *volume).empty()) {
      volumes_.push_back({claim, volume, retained});
    } else if (store != stores_.end()) {
      volumes_.push_back({.claim = claim, .volume = volume, .retained = retained, .store = &*store});
    }
  }

  void findUsers() {
    for (const auto& [uid, workload] : groupWorkloads(snapshot_)) {
      for (const Pod* pod : workload.pods) {
        for (const auto& name : pod->claims) {
          const bool givesUp = overrideFor(settings_, workload, *pod).allowDataLoss;
          pods_[pod->ns + "/" + name].push_back({workload.kind, workload.name, givesUp, pod->node});
        }
      }
    }
    for (const auto& [uid, controller] : snapshot_.controllers) {
      if (controller.claims.empty() && controller.claimTemplates.empty()) continue;
      const OverrideTarget target{controller.ns, controller.kind, controller.name, controller.podLabels};
      const User user{controller.kind, controller.name, overrideFor(settings_, target).allowDataLoss};
      for (const auto& name : controller.claims) controllers_[controller.ns + "/" + name].push_back(user);
      for (const auto& name : controller.claimTemplates)
        statefulSets_[fmt::format("{}/{}-{}", controller.ns, name, controller.name)].push_back(user);
    }
  }

  // Where several workloads share a claim, all must give it up.
  void findUser(LocalVolume& local) const {
    const std::vector<User>* users = local.retained ? nullptr : lookUp(pods_, local.claim);
    if (users == nullptr) users = lookUp(controllers_, local.claim);
    if (users == nullptr) users = lookUp(statefulSets_, withoutOrdinal(local.claim));
    if (users == nullptr) return;
    const auto keeping = std::ranges::find(*users, false, &User::givesUpData);
    local.givenUp = keeping == users->end();
    const User& named = local.givenUp ? users->front() : *keeping;
    local.kind = named.kind;
    local.workload = named.workload;
    for (const User& user : *users) {
      if (!user.node.empty()) local.mountedOn.insert(user.node);
    }
  }

  Override overrideOfClaim(const std::string& key) const {
    static const Claim deleted;
    const Claim* claim = lookUp(snapshot_.claims, key);
    const std::string_view ns = std::string_view(key).substr(0, key.find('/'));
    const std::string_view name = std::string_view(key).substr(ns.size() + 1);
    return overrideFor(settings_,
                       {ns, "PersistentVolumeClaim", name, (claim != nullptr ? *claim : deleted).labels});
  }

  const Snapshot& snapshot_;
  const RolloutSettings& settings_;
  std::vector<addons::Store> stores_;
  std::vector<LocalVolume> volumes_;
  Table<std::vector<User>> pods_;          // by claim
  Table<std::vector<User>> controllers_;   // by claim
  Table<std::vector<User>> statefulSets_;  // by claim, without the ordinal
};

// Finds the nodes that a volume's affinity lists, also by a label that a rollout has hidden.
class NodeFinder {
 public:
  explicit NodeFinder(const Snapshot& snapshot) : snapshot_(snapshot) {}

  Names listedIn(const std::vector<const Requirement*>& lists) {
    Names nodes;
    for (const Requirement* list : lists) {
      const Table<Names>& byValue = nodesBy(list->key);
      for (const auto& value : list->values) {
        if (const Names* found = lookUp(byValue, value)) nodes.insert(found->begin(), found->end());
      }
    }
    return nodes;
  }

 private:
  const Table<Names>& nodesBy(const std::string& key) {
    const auto [entry, isNew] = byKey_.try_emplace(key);
    if (!isNew) return entry->second;
    for (const auto& [name, node] : snapshot_.nodes) {
      std::string value = key == nameField ? name : valueOf(node.labels, key);
      if (value.empty()) value = valueOf(NodeMarks::of(node).hiddenLabels, key);
      entry->second[value].insert(name);
    }
    return entry->second;
  }

  const Snapshot& snapshot_;
  Table<Table<Names>> byKey_;
};

std::string existsOnlyOn(const Names& nodes) {
  return fmt::format("exists only on {} {}, and would die with {}", nodes.size() == 1 ? "node" : "nodes",
                     listSome({nodes.begin(), nodes.end()}), nodes.size() == 1 ? "it" : "them");
}

struct Fate {
  std::string text;  // empty if the data outlives the leaving nodes
  Names nodes;       // that are known to hold it
};

// While nodes remain, copies.h waits for its store to move it.
Fate fateOfReplicated(const LocalVolume& local, const DataCheck& check) {
  const addons::ReplicatedVolume* known = lookUp(local.store->volumes, local.volume->handle);
  if (known == nullptr)
    return {check.goingBack || check.leaving.empty()
                ? ""
                : fmt::format("may have its copies on the old nodes, since {} does not list it",
                              local.store->name)};
  const auto leaves = [&](const std::string& name) { return check.leaving.contains(name); };
  const bool isLost = check.lastNodes && std::ranges::any_of(known->dataOn, leaves) &&
                      std::ranges::all_of(known->healthyOn, leaves);
  return isLost ? Fate{existsOnlyOn(known->dataOn), known->dataOn} : Fate{};
}

Fate fateOf(const Snapshot& snapshot, const LocalVolume& local, const DataCheck& check, NodeFinder& finder) {
  if (local.store != nullptr) return fateOfReplicated(local, check);
  if (const auto lists = nodeListsOf(snapshot, *local.volume); !lists.empty()) {
    const Names holders = finder.listedIn(lists);
    const auto leaves = [&](const std::string& name) { return check.leaving.contains(name); };
    // A CSI driver that lists several nodes keeps a copy on each. A folder that does is another on each.
    const bool lost =
        local.volume->local ? std::ranges::any_of(holders, leaves) : std::ranges::all_of(holders, leaves);
    return !holders.empty() && lost ? Fate{existsOnlyOn(holders), holders} : Fate{};
  }
  // The volume does not say where it is, so the data is wherever a pod has written it.
  Names writtenOn = local.mountedOn;
  const Claim* claim = local.retained ? nullptr : lookUp(snapshot.claims, local.claim);
  if (claim != nullptr && !claim->selectedNode.empty()) writtenOn.insert(claim->selectedNode);
  for (const auto& name : writtenOn) {
    if (check.leaving.contains(name)) return {existsOnlyOn({name}), writtenOn};
  }
  if (!writtenOn.empty() || check.goingBack) return {};
  const bool mayBeThere = std::ranges::any_of(check.leaving, [&](const std::string& name) {
    const Node* node = lookUp(snapshot.nodes, name);
    return node != nullptr && allows(local.volume->nodeAffinity, *node);
  });
  return {mayBeThere
              ? "is a folder on some node's disk, and nothing says that this is not one of the old nodes"
              : ""};
}

struct Loss {
  Finding finding;
  Names nodes;
};

void addVolumes(const Snapshot& snapshot, const RolloutSettings& settings, const DataCheck& check,
                std::vector<Loss>& losses) {
  NodeFinder finder(snapshot);
  const LocalVolumes volumes(snapshot, settings);
  for (const LocalVolume& local : volumes.all()) {
    Fate fate = fateOf(snapshot, local, check, finder);
    if (fate.text.empty()) continue;
    const auto parts = split(local.claim, '/');
    const std::string& claim = parts.back();
    const bool isUnused = local.workload.empty();
    const std::string volume = local.retained ? "the retained volume of its deleted claim " + claim
                               : isUnused     ? "the volume of this claim"
                                              : "its volume " + claim;
    const Workload owner{.kind = isUnused ? "PersistentVolumeClaim" : local.kind,
                         .ns = parts.front(),
                         .name = isUnused ? claim : local.workload};
    const Consent consent{.dataLoss = local.givenUp || check.givenUpEarlier.contains(local.claim)};
    losses.push_back({localVolumeFinding(owner, consent, volume + " " + fate.text), std::move(fate.nodes)});
  }
}

// A workload that is scaled to zero has left its hostPath on whichever node it last ran.
void addIdleFolder(const Snapshot& snapshot, const RolloutSettings& settings, const DataCheck& check,
                   const Controller& controller, std::vector<Loss>& losses) {
  const bool isIdle = controller.replicas == 0 && !controller.traits.perNode && !controller.deleting;
  if (!isIdle || !controller.podSpec || &leaderOf(snapshot, controller) != &controller) return;
  const Workload workload = Workload::ledBy(controller);
  const bool hasClaims = !controller.claims.empty() || !controller.claimTemplates.empty();
  const Folder* folder = dataOnHostOf(workload, *controller.podSpec, hasClaims);
  if (folder == nullptr) return;
  const bool mayBeThere = std::ranges::any_of(check.leaving, [&](const std::string& name) {
    const Node* node = lookUp(snapshot.nodes, name);
    return node != nullptr && controller.podSpec->selects(*node);
  });
  if (mayBeThere) {
    losses.push_back({localFilesFinding(workload, consentFor(settings, controller), *folder,
                                        "the node where it last ran, which may be an old one")});
  }
}

void addFolders(const Snapshot& snapshot, const RolloutSettings& settings, const DataCheck& check,
                std::vector<Loss>& losses) {
  for (const auto& [key, pod] : snapshot.pods) {
    if (pod.spec->folders.empty() || !check.leaving.contains(pod.node)) continue;
    Workload workload = Workload::of(snapshot, pod);
    workload.pods = {&pod};
    const bool isGoing = pod.finished() || pod.terminating();
    const Folder* folder =
        isGoing ? dataOnHostOf(workload, *pod.spec, !pod.claims.empty()) : dataFolderOf(workload, pod);
    if (folder == nullptr) continue;
    const Consent consent = consentOf(settings, overrideFor(settings, workload, pod));
    losses.push_back({localFilesFinding(workload, consent, *folder, "node " + pod.node), {pod.node}});
  }
  if (check.goingBack) return;
  for (const auto& [uid, controller] : snapshot.controllers)
    addIdleFolder(snapshot, settings, check, controller, losses);
}

std::vector<Loss> lossesOf(const Snapshot& snapshot, const RolloutSettings& settings,
                           const DataCheck& check) {
  std::vector<Loss> losses;
  addVolumes(snapshot, settings, check, losses);
  addFolders(snapshot, settings, check, losses);
  return losses;
}

}  // namespace

std::optional<std::string> claimKeptOnNodeOf(const Snapshot& snapshot, const Pod& pod) {
  for (const auto& name : pod.claims) {
    const Volume* volume = persistentVolumeOf(snapshot, pod.ns + "/" + name);
    if (volume != nullptr && (volume->local || listsOneNode(nodeListsOf(snapshot, *volume)))) return name;
  }
  return std::nullopt;
}

bool isPinnedByVolume(const Snapshot& snapshot, const Pod& pod) {
  return std::ranges::any_of(pod.claims, [&](const std::string& name) {
    const Volume* volume = persistentVolumeOf(snapshot, pod.ns + "/" + name);
    return volume != nullptr && listsOneNode(nodeListsOf(snapshot, *volume));
  });
}

Names claimsGivenUp(const Snapshot& snapshot, const RolloutSettings& settings) {
  Names claims;
  const LocalVolumes volumes(snapshot, settings);
  for (const LocalVolume& local : volumes.all()) {
    if (local.givenUp) claims.insert(local.claim);
  }
  return claims;
}

Findings dataOn(const Snapshot& snapshot, const RolloutSettings& settings, const DataCheck& check) {
  Findings findings;
  std::set<std::tuple<std::string_view, std::string, bool>> seen;
  for (Loss& loss : lossesOf(snapshot, settings, check)) {
    Finding& finding = loss.finding;
    if (seen.emplace(finding.code.name, finding.offer.value_or(Override{}).workload + finding.subject,
                     finding.blocks())
            .second)
      findings.push_back(std::move(finding));
  }
  return findings;
}

Findings checkLocalData(const Snapshot& snapshot, const RolloutSettings& settings, const DataCheck& check) {
  return withSeverity(dataOn(snapshot, settings, check), Severity::blocker);
}

Table<bool> nodesWithData(const Snapshot& snapshot, const RolloutSettings& settings, const Names& nodes) {
  Table<bool> givenUp;
  for (const Loss& loss : lossesOf(snapshot, settings, {nodes})) {
    for (const auto& name : loss.nodes)
      givenUp.try_emplace(name, true).first->second &= !loss.finding.blocks();
  }
  return givenUp;
}

Finding localVolumeFinding(const Workload& workload, const Consent& consent, std::string cause) {
  return findingOn(workload, consent, codes::localVolume, std::move(cause),
                   "Move the data to a network volume first.");
}

Finding localFilesFinding(const Workload& workload, const Consent& consent, const Folder& folder,
                          const std::string& place) {
  return findingOn(workload, consent, codes::localFiles,
                   fmt::format("{} looks like data, and exists only on {}", describeFolder(folder), place),
                   "Move the data to a network volume first.");
}

}  // namespace snp
