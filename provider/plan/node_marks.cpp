#include "plan/node_marks.h"

#include <algorithm>

#include "base/text.h"
#include "model/keys.h"

namespace snp {
namespace {

constexpr std::string_view hiddenPrefix = "label:";

bool hasTaint(const Node& node, std::string_view key) {
  return std::ranges::any_of(node.taints, [&](const Taint& taint) { return taint.key == key; });
}

// Entries are joined by commas: "uid:ready:flags", and then ":restarts:lapses:owner" as far as needed.
Baselines readBaselines(std::string_view text) {
  Baselines baselines;
  for (const auto& entry : split(text, ',')) {
    auto parts = split(entry, ':');
    if (parts.size() < 3) continue;
    parts.resize(6);
    const auto number = [&](size_t index) {
      return static_cast<int>(parseInteger(parts[index]).value_or(0));
    };
    const auto flag = [&](char letter) { return parts[2].find(letter) != std::string::npos; };
    baselines[parts[0]] = {number(1), flag('b'), flag('c'),           flag('s'),
                           number(3), number(4), split(parts[5], ';')};
  }
  return baselines;
}

std::string textOf(const Baselines& baselines) {
  std::vector<std::string> entries;
  for (const auto& [uid, baseline] : baselines) {
    entries.push_back(fmt::format("{}:{}:{}{}{}", uid, baseline.ready, baseline.broken ? "b" : "",
                                  baseline.customOwner ? "c" : "", baseline.onlyShort ? "s" : ""));
    if (baseline.restartsPerDay > 0 || baseline.lapsesPerDay > 0 || !baseline.owner.empty())
      entries.back() += fmt::format(":{}:{}", baseline.restartsPerDay, baseline.lapsesPerDay);
    if (!baseline.owner.empty()) entries.back() += ":" + join(baseline.owner, ";");
  }
  return join(entries, ",");
}

// An empty value removes the key.
void set(LabelEdits& edits, const Labels& present, const char* key, const std::string& value) {
  if (valueOf(present, key) != value) edits[key] = value.empty() ? std::nullopt : std::optional(value);
}

// Returns whether the key is ours after the patch.
bool hold(LabelEdits& edits, const Labels& present, const char* key, bool ours, bool wanted) {
  if (!ours && present.contains(key)) return false;
  set(edits, present, key, wanted ? "true" : "");
  return wanted;
}

bool holdCordon(NodePatch& patch, const Node& node, bool ours, bool wanted) {
  if (!ours && node.unschedulable) return false;
  if (node.unschedulable != wanted) patch.unschedulable = wanted;
  return wanted;
}

void setTaint(NodePatch& patch, const Node& node, const Taint& taint, bool wanted) {
  if (wanted == hasTaint(node, taint.key)) return;
  if (wanted) {
    patch.addTaints.push_back(taint);
  } else {
    patch.removeTaints.push_back(taint.key);
  }
}

}  // namespace

Taint barrier() {
  return {keys::leaving, "", "NoSchedule"};
}

const std::string& markedBy(const Node& node) {
  return valueOf(node.annotations, keys::run);
}

std::string madeFrom(const Node& node) {
  return markedBy(node).empty() ? "" : valueOf(node.annotations, keys::madeFrom);
}

bool wasHeldByBudget(const Node& node, const std::string& podUid) {
  return !markedBy(node).empty() &&
         std::ranges::count(split(valueOf(node.annotations, keys::held), ','), podUid) > 0;
}

NodeMarks NodeMarks::of(const Node& node) {
  NodeMarks marks;
  if (markedBy(node).empty()) return marks;
  marks.leaving = node.labels.contains(keys::leaving);
  marks.outdated = hasTaint(node, keys::outdated);
  marks.barred = hasTaint(node, keys::leaving);
  marks.baselines = readBaselines(valueOf(node.annotations, keys::baselines));
  marks.madeFrom = valueOf(node.annotations, keys::madeFrom);
  for (auto& uid : split(valueOf(node.annotations, keys::held), ',')) marks.heldPods.insert(std::move(uid));
  for (const auto& change : split(valueOf(node.annotations, keys::changes), ',')) {
    marks.cordoned |= change == "cordon";
    marks.shielded |= change == "shield";
    marks.excluded |= change == "exclude";
    marks.removing |= change == "removing";
    marks.beforeNodeRan |= change == "beforeNode";
    marks.afterNodeRan |= change == "afterNode";
    if (const size_t sign = change.find('='); change.starts_with(hiddenPrefix) && sign != std::string::npos) {
      marks.hiddenLabels[change.substr(hiddenPrefix.size(), sign - hiddenPrefix.size())] =
          change.substr(sign + 1);
    }
  }
  return marks;
}

std::optional<NodePatch> patchToward(const Node& node, const std::string& lineage, const NodeMarks& wanted) {
  const NodeMarks present = NodeMarks::of(node);
  NodePatch patch{node.name, node.resourceVersion};
  std::vector<std::string> changes;
  if (holdCordon(patch, node, present.cordoned, wanted.cordoned)) changes.emplace_back("cordon");
  if (hold(patch.annotations, node.annotations, keys::scaleDownDisabled, present.shielded, wanted.shielded)) {
    changes.emplace_back("shield");
  }
  if (hold(patch.labels, node.labels, keys::excludeFromBalancers, present.excluded, wanted.excluded)) {
    changes.emplace_back("exclude");
  }
  if (wanted.removing) changes.emplace_back("removing");
  if (wanted.beforeNodeRan) changes.emplace_back("beforeNode");
  if (wanted.afterNodeRan) changes.emplace_back("afterNode");
  for (const auto& [key, value] : present.hiddenLabels) {
    if (!wanted.hiddenLabels.contains(key) && !node.labels.contains(key)) patch.labels[key] = value;
  }
  for (const auto& [key, value] : wanted.hiddenLabels) {
    if (node.labels.contains(key)) patch.labels[key] = std::nullopt;
    changes.push_back(fmt::format("{}{}={}", hiddenPrefix, key, value));
  }
  setTaint(patch, node, {keys::outdated, "", "PreferNoSchedule"}, wanted.outdated);
  setTaint(patch, node, barrier(), wanted.barred);

  const bool marked = !changes.empty() || wanted.leaving || wanted.outdated || wanted.barred ||
                      !wanted.baselines.empty() || !wanted.madeFrom.empty();
  set(patch.labels, node.labels, keys::leaving, wanted.leaving ? lineage : "");
  set(patch.annotations, node.annotations, keys::run, marked ? lineage : "");
  set(patch.annotations, node.annotations, keys::changes, join(changes, ","));
  set(patch.annotations, node.annotations, keys::baselines, textOf(wanted.baselines));
  set(patch.annotations, node.annotations, keys::madeFrom, wanted.madeFrom);

  set(patch.annotations, node.annotations, keys::held,
      join({wanted.heldPods.begin(), wanted.heldPods.end()}, ","));
  const bool empty = patch.labels.empty() && patch.annotations.empty() && !patch.unschedulable &&
                     patch.addTaints.empty() && patch.removeTaints.empty();
  return empty ? std::nullopt : std::optional(std::move(patch));
}

}  // namespace snp
