#include "resource/pool_preview.h"

#include <algorithm>

#include "base/text.h"
#include "resource/plan_file.h"

namespace snp {
namespace {

void collectUnknowns(const Json& value, const std::string& path, std::vector<std::string>& paths) {
  if (!value.is_object()) {
    if (containsUnknown(value)) paths.push_back(path);
    return;
  }
  for (const auto& [key, child] : value.items()) collectUnknowns(child, childPath(path, key), paths);
}

// Those that the preflight needs.
std::vector<std::string> unknownInputs(Json inputs, bool creating) {
  inputs.erase("onDelete");
  if (!creating) inputs.erase("adopt");
  std::vector<std::string> paths;
  collectUnknowns(inputs, "", paths);
  return paths;
}

bool changesAnyBut(const InputChanges& changes, const Names& harmless) {
  return std::ranges::any_of(changes, [&](const auto& change) { return !harmless.contains(change.keys[0]); });
}

std::string_view verbOf(ChangeKind change) {
  if (change == ChangeKind::create) return "create";
  return change == ChangeKind::blueGreen || change == ChangeKind::rolling ? "replace" : "update";
}

}  // namespace

bool previewable(const Json& inputs, bool creating) {
  return unknownInputs(inputs, creating).empty();
}

PoolPreview guessPreview(const Backends& backends, const std::optional<PoolRecord>& from, const Json& inputs,
                         const std::string& name) {
  const std::string waiting = fmt::format("The preflight waits for the apply, since {} cannot be known yet.",
                                          listSome(unknownInputs(inputs, !from)));
  if (!from) {
    return {ChangeKind::create, true, true, fmt::format(R"(Pool "{}" will be created. {})", name, waiting)};
  }
  const Backend* backend = backendOf(backends, inputs);
  if (backend == nullptr || !locationOf(*backend, inputs)) {
    return {ChangeKind::blueGreen, true, true,
            fmt::format(R"(Pool "{}" may be replaced: if its cluster turns out to be another, a new pool is )"
                        "created there and this one is deleted. {}",
                        name, waiting)};
  }
  const InputChanges changes = poolChanges(backends, from->inputs, inputs);
  if (!changesAnyBut(changes, {"size", "maxSize", "kubeconfig", "onDelete", "rollout"}) &&
      !from->hasBeenHeld() && !inputs.contains("maxNodeAge") && !inputs.contains("replaceNodes")) {
    return {ChangeKind::inPlace, false, changesAnyBut(changes, {"kubeconfig", "onDelete", "rollout"}),
            fmt::format(R"(Pool "{}" will be updated in place. {})", name, waiting)};
  }
  const Json& strategy = member(member(inputs, "rollout"), "strategy");
  const bool rolling =
      strategy == "rolling" || (from->mustRoll && (strategy.is_null() || strategy == "auto"));
  return {
      rolling ? ChangeKind::rolling : ChangeKind::blueGreen, !rolling || !backend->editsPools(), true,
      fmt::format(R"(Pool "{}" may be replaced, with its pods moved to new nodes first. {})", name, waiting)};
}

Result<> announce(const PoolPreview& preview, const std::string& name, const EngineCall& call) {
  Reporter& reporter = call.context.reporter;
  PoolPreview asMarkdown = preview;
  asMarkdown.summary.clear();
  for (const std::string& line : split(preview.summary, '\n'))
    asMarkdown.summary += escapeMarkdown(line) + "\n";
  if (preview.summary.empty())
    asMarkdown.summary = preview.change == ChangeKind::create ? "It will be created." : "No node changes.";
  SNP_TRY(writePlanFile(call, "Pool", asMarkdown.text(PlanFormat::markdown), preview.findings));
  const bool refused = blocks(preview.findings);
  const bool wantsWholePlan = planFormatOfEnvironment() != PlanFormat::brief;
  if (const std::string text = preview.text(); !text.empty() && (!refused || wantsWholePlan))
    reporter.info(text);
  if (call.onFindings) {
    call.onFindings(preview.findings);
    if (!refused) return {};
    return fail(ErrorKind::blocked, R"(Cannot {} pool "{}": {}. Nothing was changed.)",
                verbOf(preview.change), name,
                counted(std::ssize(withSeverity(preview.findings, Severity::blocker)), "blocker"));
  }
  if (const Findings warnings = withSeverity(preview.findings, Severity::warning); !warnings.empty()) {
    reporter.warn(fmt::format("Pool \"{}\": {}.\n{}", name, counted(std::ssize(warnings), "warning"),
                              describe(warnings)));
  }
  if (!refused) return {};
  return fail(
      refusal(fmt::format(R"({} pool "{}")", verbOf(preview.change), name), preview.findings, reporter));
}

}  // namespace snp
