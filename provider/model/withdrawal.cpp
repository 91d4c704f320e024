#include "model/withdrawal.h"

#include <algorithm>

#include "base/text.h"
#include "model/keys.h"

namespace snp {

std::string withdrawalNote(const Labels& removed) {
  std::string note = "v1";
  for (const auto& [key, value] : removed) note += fmt::format(" {}={}", key, value);
  return note;
}

Labels withdrawnLabels(const Pod& pod) {
  const auto parts = split(valueOf(pod.annotations, keys::withdrawn), ' ');
  Labels labels;
  if (parts.empty() || parts.front() != "v1") return labels;
  for (const auto& part : parts) {
    const size_t equals = part.find('=');
    if (equals != std::string::npos) labels[part.substr(0, equals)] = part.substr(equals + 1);
  }
  return labels;
}

void applyWithdrawalNote(Pod& pod) {
  Labels removed = withdrawnLabels(pod);
  const auto wasPutBack = [&](const auto& label) { return pod.labels.contains(label.first); };
  if (removed.empty() || std::ranges::any_of(removed, wasPutBack)) return;
  pod.labels.edit().merge(removed);
  pod.withdrawn = true;
  pod.ready = false;
}

}  // namespace snp
