#include "model/pool.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace snp {
namespace {

constexpr const char* formatKey = "safenodepool/format";
constexpr const char* lineageKey = "safenodepool/lineage";
constexpr const char* ownerKey = "safenodepool/owner";
constexpr const char* templateKey = "safenodepool/spec";
constexpr const char* triggersKey = "safenodepool/triggers";
constexpr const char* stageKey = "safenodepool/stage";
constexpr const char* baseSizeKey = "safenodepool/size";

constexpr const char* deletingKey = "safenodepool/deleting";
constexpr const char* format = "1";
constexpr std::array<std::string_view, 6> stageNames = {"",         "creating", "incoming",
                                                        "changing", "canary",   "rolling"};

}  // namespace

Labels PoolMarks::toLabels() const {
  if (lineage.empty()) return {};
  Labels labels{{formatKey, format},
                {lineageKey, lineage},
                {ownerKey, owner},
                {templateKey, templateHash},
                {triggersKey, triggersHash},
                {stageKey, std::string(stageNames.at(static_cast<size_t>(stage)))},
                {baseSizeKey, baseSize ? std::to_string(*baseSize) : ""},
                {deletingKey, deleting ? "true" : ""}};
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  return labels;
}

Result<PoolMarks> PoolMarks::fromLabels(const Labels& labels) {
  if (!labels.contains(lineageKey)) return PoolMarks{};
  if (labels.contains(formatKey) && valueOf(labels, formatKey) != format) {
    return fail(
        ErrorKind::invalid,
        "its labels have format {}, which a later release of safenodepool wrote. Upgrade the provider",
        valueOf(labels, formatKey));
  }
  PoolMarks marks{valueOf(labels, lineageKey), valueOf(labels, ownerKey), valueOf(labels, templateKey),
                  valueOf(labels, triggersKey)};
  const auto* stage = std::ranges::find(stageNames, valueOf(labels, stageKey));
  marks.stage = stage == stageNames.end() ? Stage::changing : static_cast<Stage>(stage - stageNames.begin());
  if (const auto size = parseInteger(valueOf(labels, baseSizeKey)); size && *size >= 0 && *size < 1'000'000) {
    marks.baseSize = static_cast<int>(*size);
  }
  marks.deleting = labels.contains(deletingKey);
  return marks;
}

bool PoolMarks::ownsLabel(std::string_view key) {
  return key.starts_with("safenodepool/");
}

bool Machine::runs(const Node& node) const {
  if (node.providerId == id || node.providerId.ends_with("/" + id) ||
      absl::EqualsIgnoreCase(node.systemUuid, id))
    return true;
  // Names repeat across clusters, so one counts only until both sides have a provider id.
  if (providerId.empty() || node.providerId.empty()) return nodeName == node.name;
  return absl::EqualsIgnoreCase(providerId, node.providerId);
}

}  // namespace snp
