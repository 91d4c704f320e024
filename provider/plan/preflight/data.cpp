// What the old nodes' disks hold.
#include <algorithm>

#include "base/text.h"
#include "plan/preflight/analysis.h"
#include "plan/removal/local_data.h"

namespace snp::preflight {
namespace {

bool hasWord(const std::string& name, std::initializer_list<std::string_view> words) {
  const auto parts = split(name, '-');
  return std::ranges::find_first_of(parts, words) != parts.end();
}

// Only its name and its owner tell what a folder is for.
bool looksLikeState(const Workload& workload, const Pod& pod, const std::string& folder) {
  if (hasWord(folder, {"tmp", "temp", "cache", "scratch", "config", "certs", "run", "log", "logs", "socket"}))
    return false;
  const bool hasNoOtherDisk = workload.traits.keepsPodNames && pod.claims.empty();
  return hasNoOtherDisk ||
         hasWord(folder, {"data", "datadir", "db", "database", "state", "storage", "store"});
}

void checkLocalFiles(Analysis& analysis) {
  std::vector<std::string> withScratchFiles;
  for (const MovingWorkload& entry : analysis.moving) {
    const Workload& workload = *entry.workload;
    const PlannedMove& first = entry.moves.front();
    const auto& folders = first.pod->spec->localFiles;
    if (folders.empty() || first.method->allowDataLoss || first.pod->spec->runsToCompletion) continue;
    const auto state = std::ranges::find_if(
        folders, [&](const std::string& folder) { return looksLikeState(workload, *first.pod, folder); });
    if (state == folders.end()) {
      withScratchFiles.push_back(workload.key());
      continue;
    }
    analysis.report(
        workload, Severity::warning, "local-files",
        fmt::format("its volume {} is a folder on the node, and starts empty on a new one", *state),
        fmt::format("If those files matter, keep them on a network volume. If not, {}.",
                    overrideHint(workload, "allowDataLoss: true")));
  }
  if (withScratchFiles.empty()) return;
  std::ranges::sort(withScratchFiles);
  analysis.findings.push_back({Severity::note, "scratch-files", listSome(withScratchFiles, 20),
                               "the files in emptyDir and hostPath volumes stay behind"});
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
