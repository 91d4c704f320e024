#include "plan/moving/node_marks_index.h"

namespace snp {

Names NodeMarksIndex::update(const Changes& changes) {
  Names touched;
  if (changes.everything) {
    marks_.clear();
    nodesByWorkload_.clear();
    for (const auto& [name, node] : snapshot_.nodes) read(name, touched);
  } else {
    for (const auto& name : changes.nodes) read(name, touched);
  }
  return touched;
}

void NodeMarksIndex::read(const std::string& name, Names& touched) {
  for (const auto& [uid, baseline] : marksOf(name).baselines) {
    nodesByWorkload_[uid].erase(name);
    touched.insert(uid);
  }
  marks_.erase(name);
  const Node* node = lookUp(snapshot_.nodes, name);
  if (node == nullptr || markedBy(*node).empty()) return;
  const NodeMarks& marks = marks_[name] = NodeMarks::of(*node);
  for (const auto& [uid, baseline] : marks.baselines) {
    nodesByWorkload_[uid].insert(name);
    touched.insert(uid);
  }
}

const NodeMarks& NodeMarksIndex::marksOf(const std::string& node) const {
  static const NodeMarks none;
  const auto found = marks_.find(node);
  return found != marks_.end() ? found->second : none;
}

const Names& NodeMarksIndex::nodesWithBaselineOf(const std::string& workloadUid) const {
  static const Names none;
  const auto found = nodesByWorkload_.find(workloadUid);
  return found != nodesByWorkload_.end() ? found->second : none;
}

}  // namespace snp
