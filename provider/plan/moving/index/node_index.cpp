#include "plan/moving/index/node_index.h"

namespace snp {

Names NodeIndex::update(const Changes& changes, const Drain& drain) {
  Names touched;
  Names names = changes.nodes;
  if (changes.everything) {
    entries_.clear();
    baselines_.clear();
    names = drain.leaving;
    for (const auto& [name, node] : snapshot_.nodes) names.insert(name);
  }
  // One node can have taken another's address, so all stale pointers go first.
  for (const auto& name : names) forget(name, touched);
  for (const auto& name : names) read(name, drain, touched);
  return touched;
}

void NodeIndex::forget(const std::string& name, Names& touched) {
  const Entry& entry = (*this)[name];
  for (const auto& [uid, baseline] : entry.marks.baselines) {
    std::erase_if(baselines_[uid], [&](const StoredBaseline& stored) { return stored.node == entry.node; });
    touched.insert(uid);
  }
}

void NodeIndex::read(const std::string& name, const Drain& drain, Names& touched) {
  const Node* node = lookUp(snapshot_.nodes, name);
  const bool isMarked = node != nullptr && !markedBy(*node).empty();
  const Entry& entry = entries_[name] = {.node = node,
                                         .isDown = node != nullptr && !node->ready,
                                         .leaving = drain.leaving.contains(name),
                                         .arrival = drain.arrivals.contains(name),
                                         .marks = isMarked ? NodeMarks::of(*node) : NodeMarks{}};
  for (const auto& [uid, baseline] : entry.marks.baselines) {
    baselines_[uid].push_back({node, baseline});
    touched.insert(uid);
  }
}

const NodeIndex::Entry& NodeIndex::operator[](const std::string& name) const {
  static const Entry none;
  const Entry* entry = lookUp(entries_, name);
  return entry != nullptr ? *entry : none;
}

const std::vector<NodeIndex::StoredBaseline>& NodeIndex::baselinesOf(const std::string& workloadUid) const {
  static const std::vector<StoredBaseline> none;
  const auto* stored = lookUp(baselines_, workloadUid);
  return stored != nullptr ? *stored : none;
}

}  // namespace snp
