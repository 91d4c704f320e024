#pragma once

#include <optional>
#include <string>

#include "plan/node_marks.h"

namespace snp {

// Answers as NodeMarks::of() and patchToward() do, and works an answer out again only for a changed node.
class NodeMarksCache {
 public:
  explicit NodeMarksCache(std::string lineage) : lineage_(std::move(lineage)) {}

  const NodeMarks& marksOf(const Node& node) const { return entryOf(node).marks; }
  std::optional<NodePatch> patchToward(const Node& node, const NodeMarks& wanted) const;

 private:
  struct Entry {
    std::string resourceVersion;
    NodeMarks marks;
    std::optional<NodeMarks> needsNoPatch;
  };

  Entry& entryOf(const Node& node) const;

  std::string lineage_;
  mutable Table<Entry> entries_;  // by node name
};

}  // namespace snp
