#include "plan/moving/node_marks_cache.h"

namespace snp {

std::optional<NodePatch> NodeMarksCache::patchToward(const Node& node, const NodeMarks& wanted) const {
  Entry& entry = entryOf(node);
  if (wanted == entry.needsNoPatch) return std::nullopt;
  auto patch = snp::patchToward(node, lineage_, wanted);
  if (!patch) entry.needsNoPatch = wanted;
  return patch;
}

NodeMarksCache::Entry& NodeMarksCache::entryOf(const Node& node) const {
  Entry& entry = entries_[node.name];
  if (node.resourceVersion.empty() || entry.resourceVersion != node.resourceVersion)
    entry = {node.resourceVersion, NodeMarks::of(node)};
  return entry;
}

}  // namespace snp
