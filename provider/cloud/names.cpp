#include "cloud/names.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <numeric>

namespace snp {
namespace {

size_t editDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

bool inDomain(std::string_view prefix, const std::string& domain) {
  return prefix == domain || prefix.ends_with("." + domain);
}

}  // namespace

bool isUuid(std::string_view text) {
  constexpr std::string_view shape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  return std::ranges::equal(
      text, shape, [](char c, char kind) { return kind == '-' ? c == '-' : absl::ascii_isxdigit(c); });
}

bool isHostLabel(std::string_view text) {
  const auto allowed = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-'; };
  return !text.empty() && text.size() <= 63 && text.front() != '-' && text.back() != '-' &&
         std::ranges::all_of(text, allowed);
}

std::optional<std::string> kubeletLabelProblem(std::string_view key) {
  constexpr std::array<std::string_view, 10> allowed = {"kubernetes.io/hostname",
                                                        "kubernetes.io/arch",
                                                        "kubernetes.io/os",
                                                        "beta.kubernetes.io/arch",
                                                        "beta.kubernetes.io/os",
                                                        "beta.kubernetes.io/instance-type",
                                                        "topology.kubernetes.io/zone",
                                                        "topology.kubernetes.io/region",
                                                        "failure-domain.beta.kubernetes.io/zone",
                                                        "failure-domain.beta.kubernetes.io/region"};
  const size_t slash = key.find('/');
  const std::string_view prefix = slash == std::string_view::npos ? "" : key.substr(0, slash);
  if (!inDomain(prefix, "kubernetes.io") && !inDomain(prefix, "k8s.io")) return std::nullopt;
  if (inDomain(prefix, "node.kubernetes.io") || inDomain(prefix, "kubelet.kubernetes.io") ||
      std::ranges::find(allowed, key) != allowed.end()) {
    return std::nullopt;
  }
  return "a kubelet may not give itself this label, so the nodes would never join. Use a prefix of your own, "
         "or node.kubernetes.io/";
}

std::vector<std::string> nearestNames(std::string_view name, std::vector<std::string> candidates,
                                      size_t most) {
  std::vector<std::pair<size_t, std::string>> ranked;
  ranked.reserve(candidates.size());
  for (auto& candidate : candidates) {
    const size_t distance = editDistance(name, candidate);
    ranked.emplace_back(distance, std::move(candidate));
  }
  std::ranges::sort(ranked);
  std::vector<std::string> nearest;
  for (size_t i = 0; i < std::min(most, ranked.size()); ++i) nearest.push_back(ranked[i].second);
  return nearest;
}

}  // namespace snp
