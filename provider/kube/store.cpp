#include "kube/store.h"

#include <algorithm>

#include "base/text.h"

namespace snp {

uint64_t revisionOf(std::string_view resourceVersion) {
  return static_cast<uint64_t>(std::max<int64_t>(0, parseInteger(resourceVersion).value_or(0)));
}

void Store::reset(const Kind& kind, Listing listing) {
  kind.moveAll(listing.objects, snapshot_);
  changes_ = {.everything = true};
  known_[&kind] = {revisionOf(listing.resourceVersion)};
  tombstones_.erase(&kind);
}

void Store::applyListing(const Kind& kind, Listing listing) {
  const uint64_t revision = revisionOf(listing.resourceVersion);
  if (listing.rewound) return reset(kind, std::move(listing));
  auto& known = known_[&kind];
  if (revision != 0 && revision < known.listed) return;
  known.listed = revision;
  std::erase_if(known.observed, [&](const auto& entry) { return revision == 0 || entry.second <= revision; });
  for (const auto& newer : known.observed) kind.moveOne(newer.first, snapshot_, listing.objects);
  kind.moveAll(listing.objects, snapshot_);
  changes_ = {.everything = true};
  for (const auto& entry : tombstones_[&kind]) enforceTombstone(kind, entry.second.key);
}

void Store::applyChange(const Kind& kind, const std::string& key, StoreChange change) {
  const auto& known = known_[&kind];
  const uint64_t* observed = lookUp(known.observed, key);
  if (change.revision != 0 && change.revision <= std::max(known.listed, observed != nullptr ? *observed : 0))
    return;
  kind.moveOne(key, change.object, snapshot_);
  afterChange(kind, key);
}

void Store::observe(const Kind& kind, JsonView object, SpecPool& specs) {
  const auto key = kind.keyOf(object);
  kind.decode(object, specs, snapshot_);
  known_[&kind].observed[key] = revisionOf(object["metadata"]["resourceVersion"].text());
  afterChange(kind, key);
}

void Store::podTerminates(const PodName& pod, WallTime now) {
  const Pod* known = lookUp(snapshot_.pods, pod.key());
  const Duration grace = known != nullptr ? known->spec->gracePeriod : PodSpec().gracePeriod;
  tombstones_[&podKind()].try_emplace(pod.uid, Tombstone{pod.key(), now + grace});
  afterChange(podKind(), pod.key());
}

void Store::podIsGone(const PodName& pod) {
  tombstones_[&podKind()][pod.uid] = {pod.key()};
  afterChange(podKind(), pod.key());
}

void Store::nodeIsGone(const std::string& name) {
  if (const Node* node = lookUp(snapshot_.nodes, name)) tombstones_[&nodeKind()][node->uid] = {name};
  afterChange(nodeKind(), name);
}

void Store::afterChange(const Kind& kind, const std::string& key) {
  kind.noteChange(key, changes_);
  if (&kind == &podKind() || &kind == &nodeKind()) enforceTombstone(kind, key);
}

void Store::enforceTombstone(const Kind& kind, const std::string& key) {
  const auto& tombstones = tombstones_[&kind];
  if (&kind == &nodeKind()) {
    const Node* node = lookUp(snapshot_.nodes, key);
    if (node != nullptr && tombstones.contains(node->uid)) snapshot_.nodes.erase(key);
    return;
  }
  const auto pod = snapshot_.pods.find(key);
  const Tombstone* tombstone = pod != snapshot_.pods.end() ? lookUp(tombstones, pod->second.uid) : nullptr;
  if (tombstone == nullptr) return;
  if (!tombstone->terminatesAt) {
    snapshot_.pods.erase(pod);
  } else if (!pod->second.terminating()) {
    pod->second.deletedAt = tombstone->terminatesAt;
  }
}

}  // namespace snp
