#include "plan/workload_index.h"

#include <algorithm>

namespace snp {

Names WorkloadIndex::update(const Changes& changes) {
  Names touched;
  if (changes.everything) {
    workloads_.clear();
    pods_.clear();
    podsByNode_.clear();
    owners_.clear();
    owned_.clear();
    ownerlessPods_.clear();
    for (const auto& [uid, controller] : snapshot_.controllers) updateController(uid, touched);
    for (const auto& [key, pod] : snapshot_.pods) addPod(key, pod, touched);
    return touched;
  }

  // The pointers to these pods are stale, so they go before any pod is read.
  Names toAdd = changes.pods;
  for (const auto& key : changes.pods) removePod(key, touched);

  Names regrouped;
  for (const auto& uid : changes.controllers) {
    Names related;
    if (updateController(uid, related)) {
      regrouped.insert(related.begin(), related.end());
      regrouped.insert(ownedBy(uid).begin(), ownedBy(uid).end());
    }
    touched.merge(related);
  }
  if (!regrouped.empty()) toAdd.insert(ownerlessPods_.begin(), ownerlessPods_.end());
  for (const auto& uid : regrouped) {
    if (const Workload* workload = lookUp(workloads_, uid)) {
      for (const Pod* pod : workload->pods) toAdd.insert(pod->key());
    }
  }
  for (const auto& key : toAdd) removePod(key, touched);
  for (const auto& key : toAdd) {
    if (const Pod* pod = lookUp(snapshot_.pods, key)) addPod(key, *pod, touched);
  }
  return touched;
}

bool WorkloadIndex::updateController(const std::string& uid, Names& touched) {
  const Controller* controller = lookUp(snapshot_.controllers, uid);
  const std::string owner = controller != nullptr && controller->owner ? controller->owner->uid : "";
  touched.insert(uid);
  if (!owner.empty()) touched.insert(owner);

  const auto known = owners_.find(uid);
  if (controller != nullptr && known != owners_.end() && known->second == owner) {
    if (const auto led = workloads_.find(uid); led != workloads_.end()) led->second.controller = controller;
    return false;
  }
  if (known != owners_.end()) {
    if (!known->second.empty()) touched.insert(known->second);
    owned_[known->second].erase(uid);
    owners_.erase(known);
  }
  if (controller != nullptr) owners_[uid] = owner;
  if (!owner.empty()) owned_[owner].insert(uid);
  return true;
}

void WorkloadIndex::addPod(const std::string& key, const Pod& pod, Names& touched) {
  if (pod.finished()) return;
  Workload found = Workload::of(snapshot_, pod);
  const std::string uid = found.uid;
  Workload& workload = workloads_.try_emplace(uid, std::move(found)).first->second;
  workload.pods.insert(std::ranges::upper_bound(workload.pods, pod.name, {}, &Pod::name), &pod);
  auto* onNode = pod.node.empty() ? nullptr : &podsByNode_[pod.node];
  if (onNode != nullptr) onNode->push_back({&pod, &workload});
  pods_[key] = {&pod, &workload, onNode};
  if (!pod.controller && !workload.staysOnNode && !workload.canSurge()) ownerlessPods_.insert(key);
  touched.insert(uid);
}

void WorkloadIndex::removePod(const std::string& key, Names& touched) {
  const auto found = pods_.find(key);
  if (found == pods_.end()) return;
  const Entry entry = found->second;
  pods_.erase(found);
  ownerlessPods_.erase(key);
  if (entry.onNode != nullptr)
    std::erase_if(*entry.onNode, [&](const PodOfWorkload& other) { return other.pod == entry.pod; });
  std::erase(entry.workload->pods, entry.pod);
  const auto uid = touched.insert(entry.workload->uid).first;
  if (entry.workload->pods.empty()) workloads_.erase(*uid);
}

const std::vector<WorkloadIndex::PodOfWorkload>& WorkloadIndex::podsOn(const std::string& node) const {
  static const std::vector<PodOfWorkload> none;
  const auto found = podsByNode_.find(node);
  return found != podsByNode_.end() ? found->second : none;
}

Names WorkloadIndex::workloadsIn(const std::string& ns) const {
  Names uids;
  for (const auto& [key, pod] : inNamespace(snapshot_.pods, ns)) {
    if (const auto found = pods_.find(key); found != pods_.end()) uids.insert(found->second.workload->uid);
  }
  return uids;
}

const Names& WorkloadIndex::ownedBy(const std::string& uid) const {
  static const Names none;
  const auto found = owned_.find(uid);
  return found != owned_.end() ? found->second : none;
}

}  // namespace snp
