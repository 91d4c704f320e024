// Names each entry of rollout.overrides that matches nothing, since its author counts on it.
#include <algorithm>

#include "base/text.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

constexpr std::string_view claimKind = "PersistentVolumeClaim";

OverrideTarget claimAt(std::string_view key, const Labels& labels) {
  const size_t slash = key.find('/');
  return {key.substr(0, slash), claimKind, key.substr(slash + 1), labels};
}

std::vector<OverrideTarget> targetsIn(const Analysis& analysis) {
  static const Labels none;
  const Snapshot& snapshot = analysis.snapshot;
  std::vector<OverrideTarget> targets;
  for (const auto& [uid, workload] : analysis.workloads) {
    for (const Pod* pod : workload.pods)
      targets.push_back({workload.ns, workload.kind, workload.name, pod->labels});
  }
  for (const auto& [uid, controller] : snapshot.controllers) {
    if (&leaderOf(snapshot, controller) == &controller)
      targets.push_back({controller.ns, controller.kind, controller.name, controller.podLabels});
  }
  for (const auto& [key, claim] : snapshot.claims) targets.push_back(claimAt(key, claim.labels));
  for (const auto& [name, volume] : snapshot.volumes) {
    if (!volume.retainedFor.empty()) targets.push_back(claimAt(volume.retainedFor, none));
  }
  return targets;
}

std::string textOf(const Override& entry) {
  std::vector<std::string> fields;
  if (!entry.ns.empty()) fields.push_back("namespace: " + entry.ns);
  if (!entry.workload.empty()) fields.push_back("workload: " + entry.workload);
  if (entry.selector) fields.push_back("selector: " + entry.selector->text());
  return fmt::format("{{{}}}", join(fields, ", "));
}

// The entry that would match the target, in the form that the user chose.
Override entryFor(const OverrideTarget& target, const Override& given) {
  Override entry{.ns = given.ns.empty() ? "" : std::string(target.ns)};
  if (!given.workload.empty()) {
    const bool hasKind = given.workload.find('/') != std::string::npos;
    entry.workload = hasKind ? fmt::format("{}/{}", target.kind, target.name) : std::string(target.name);
  }
  if (!given.selector) return entry;
  Labels nearest;
  for (const Requirement& required : given.selector->requirements) {
    const auto label = std::ranges::min_element(target.labels, {}, [&](const auto& candidate) {
      return editDistance(required.key, candidate.first);
    });
    if (label != target.labels.end()) nearest.insert(*label);
  }
  entry.selector = Selector::of(nearest);
  return entry;
}

std::string nameIn(const Override& entry) {
  return entry.selector ? entry.selector->text() : entry.workload.substr(entry.workload.rfind('/') + 1);
}

std::string wayToFix(const Override& given, const std::vector<OverrideTarget>& targets) {
  std::optional<std::pair<size_t, std::string>> nearest;
  Names seen;
  for (const OverrideTarget& target : targets) {
    const Override entry = entryFor(target, given);
    std::string text = textOf(entry);
    if ((entry.selector && entry.selector->requirements.empty()) || !seen.insert(text).second) continue;
    // A right name in the wrong namespace is nearer than a wrong name in the right one.
    constexpr size_t weightOfName = 100;
    std::pair candidate(
        weightOfName * editDistance(nameIn(given), nameIn(entry)) + editDistance(given.ns, entry.ns),
        std::move(text));
    if (!nearest || candidate < *nearest) nearest = std::move(candidate);
  }
  return nearest ? fmt::format("The nearest is {}. Correct the entry, or remove it.", nearest->second)
                 : "Remove it.";
}

}  // namespace

void checkOverrides(Analysis& analysis) {
  const auto& overrides = analysis.settings.overrides;
  if (overrides.empty()) return;
  const auto targets = targetsIn(analysis);
  for (const Override& entry : overrides) {
    const auto matched = std::ranges::find_if(targets, [&](const OverrideTarget& target) {
      return matches(entry, target) && (target.kind != claimKind || entry.allowDataLoss);
    });
    const bool namesOnlyNamespace = entry.workload.empty() && !entry.selector;
    if (namesOnlyNamespace && analysis.snapshot.namespaces.contains(entry.ns)) continue;
    const bool namesCronJob = matched != targets.end() && matched->kind == "CronJob" &&
                              !entry.workload.empty() && !entry.allowDataLoss &&
                              !(entry.move && entry.allowGap);
    if (matched != targets.end() && !namesCronJob) continue;
    analysis.findings.push_back(
        {codes::unusedOverride, "the override " + textOf(entry),
         namesCronJob ? "it names a CronJob, whose pods go by the names of their Jobs"
                      : "it matches no workload",
         namesCronJob ? "Give it a selector for the pods' labels instead." : wayToFix(entry, targets),
         "rollout.overrides"});
  }
}

}  // namespace snp::preflight
