// What the old nodes' disks hold.
#include <algorithm>

#include "base/text.h"
#include "plan/moving/workload_facts.h"
#include "plan/preflight/analysis.h"
#include "plan/removal/local_data.h"

namespace snp::preflight {
namespace {

void checkLocalFiles(Analysis& analysis) {
  std::vector<std::string> withScratchFiles;
  for (const MovingWorkload& entry : analysis.moving) {
    const Workload& workload = *entry.workload;
    const PlannedMove& first = entry.moves.front();
    const auto& folders = first.pod->spec->localFiles;
    if (folders.empty() || first.method->allowDataLoss || first.pod->spec->runsToCompletion) continue;
    const std::string state = stateFolderOf(workload, *first.pod);
    if (state.empty()) {
      withScratchFiles.push_back(workload.key());
      continue;
    }
    analysis.report(
        workload, Severity::warning, "local-files",
        fmt::format("its volume {} is a folder on the node, and starts empty on a new one", state),
        fmt::format("If those files matter, keep them on a network volume. If not, {}.",
                    overrideHint(workload, "allowDataLoss: true")));
  }
  if (withScratchFiles.empty()) return;
  std::ranges::sort(withScratchFiles);
  constexpr size_t mostNamed = 20;
  analysis.findings.push_back({Severity::note, "scratch-files", listSome(withScratchFiles, mostNamed),
                               "the files in emptyDir and hostPath volumes stay behind",
                               withScratchFiles.size() > mostNamed ? howToSeeAll : ""});
}

}  // namespace

void checkData(Analysis& analysis) {
  Names blocked;
  for (const Finding& finding : analysis.findings) {
    if (finding.code == "local-volume") blocked.insert(finding.subject);
  }
  const DataCheck check{.leaving = analysis.input.leaving, .goingBack = analysis.input.goingBack};
  for (Finding& finding : checkLocalData(analysis.snapshot, analysis.settings, check)) {
    if (blocked.insert(finding.subject).second) analysis.findings.push_back(std::move(finding));
  }
  checkLocalFiles(analysis);
}

}  // namespace snp::preflight
