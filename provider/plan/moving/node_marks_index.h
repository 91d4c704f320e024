#pragma once

#include <string>
#include <unordered_map>

#include "model/changes.h"
#include "plan/node_marks.h"

namespace snp {

// Every node's marks, read again only when that node changes.
class NodeMarksIndex {
 public:
  explicit NodeMarksIndex(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // Must hear of every change. Returns the uids of the workloads that have a baseline on a changed node, or
  // had one.
  Names update(const Changes& changes);

  const NodeMarks& marksOf(const std::string& node) const;
  const Names& nodesWithBaselineOf(const std::string& workloadUid) const;

 private:
  void read(const std::string& name, Names& touched);

  const Snapshot& snapshot_;
  std::unordered_map<std::string, NodeMarks> marks_;  // of the nodes that have any
  std::unordered_map<std::string, Names> nodesByWorkload_;
};

}  // namespace snp
