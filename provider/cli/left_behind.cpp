#include "cli/left_behind.h"

#include "model/pool.h"
#include "plan/node_marks.h"

namespace snp::cli {

Table<std::vector<std::string>> nodesWithoutRecord(const std::vector<Record>& records,
                                                   const Snapshot& snapshot) {
  Names lineages;
  Names owners;
  for (const auto& record : records) {
    lineages.insert(record.lineage);
    if (!record.owner.empty()) owners.insert(record.owner);
  }
  Table<std::vector<std::string>> nodes;
  for (const auto& [name, node] : snapshot.nodes) {
    const PoolMarks marks = PoolMarks::fromLabels(node.labels).value_or(PoolMarks{});
    // A pool that its owner took over has a new lineage, but its nodes keep the labels that they joined with.
    const bool labelled = !marks.lineage.empty() && !owners.contains(marks.owner);
    const std::string& lineage = labelled ? marks.lineage : markedBy(node);
    if (!lineage.empty() && !lineages.contains(lineage)) nodes[lineage].push_back(name);
  }
  return nodes;
}

}  // namespace snp::cli
