// What the old nodes' disks hold.
#include <algorithm>

#include <set>
#include "base/text.h"
#include "plan/method/workload_facts.h"
#include "plan/node_marks.h"
#include "plan/preflight/analysis.h"
#include "plan/removal/copies.h"
#include "plan/removal/local_data.h"

namespace snp::preflight {
namespace {

void noteScratchFiles(Analysis& analysis) {
  std::vector<std::string> withScratchFiles;
  for (const MovingWorkload& entry : analysis.moving) {
    const PodSpec& spec = *entry.moves.front().pod->spec;
    if (!spec.folders.empty() && !spec.runsToCompletion &&
        !analysis.hasReported(*entry.workload, codes::localFiles))
      withScratchFiles.push_back(entry.workload->key());
  }
  if (withScratchFiles.empty()) return;
  std::ranges::sort(withScratchFiles);
  constexpr size_t mostNamed = 20;
  analysis.findings.push_back({codes::scratchFiles, listSome(withScratchFiles, mostNamed),
                               "the files in emptyDir and hostPath volumes stay behind",
                               withScratchFiles.size() > mostNamed ? howToSeeAll : ""});
}

}  // namespace

void checkData(Analysis& analysis) {
  // The pods that move have told of their own data.
  const auto identityOf = [](const Finding& finding) {
    return std::tuple(finding.code.name, finding.subject, finding.blocks());
  };
  std::set<std::tuple<std::string_view, std::string, bool>> reported;
  for (const Finding& finding : analysis.findings) reported.insert(identityOf(finding));
  const DataCheck check{.leaving = analysis.input.leaving, .goingBack = analysis.input.goingBack};
  for (Finding& finding : dataOn(analysis.snapshot, analysis.settings, check)) {
    if (!reported.contains(identityOf(finding))) analysis.findings.push_back(std::move(finding));
  }
  const auto isOpen = [&](const auto& entry) {
    const Node& node = entry.second;
    // A rollback opens the nodes that we have cordoned.
    const bool isClosed = node.unschedulable && !NodeMarks::of(node).cordoned;
    return node.ready && !isClosed && !analysis.closed.contains(node.name);
  };
  const auto nodesLeft =
      std::ranges::count_if(analysis.snapshot.nodes, isOpen) + std::ssize(analysis.newNodes);
  for (Finding& finding :
       checkCopies(analysis.snapshot, analysis.settings, check, static_cast<int>(nodesLeft)))
    analysis.findings.push_back(std::move(finding));
  noteScratchFiles(analysis);
}

}  // namespace snp::preflight
