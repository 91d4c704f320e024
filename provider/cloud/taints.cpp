#include "cloud/taints.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace snp {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 3> effects = {
    {{"NoSchedule", "NO_SCHEDULE"}, {"NoExecute", "NO_EXECUTE"}, {"PreferNoSchedule", "PREFER_NO_SCHEDULE"}}};

std::string spelt(const std::string& effect, EffectSpelling spelling) {
  for (const auto& [inKubernetes, inUpperCase] : effects) {
    if (effect == inKubernetes || absl::EqualsIgnoreCase(effect, inUpperCase))
      return spelling == EffectSpelling::kubernetes ? inKubernetes : inUpperCase;
  }
  return effect;
}

}  // namespace

std::vector<Taint> taintsIn(JsonView list) {
  std::vector<Taint> taints;
  for (const JsonView taint : list.items()) {
    taints.push_back({taint["key"].text(), taint["value"].text(),
                      spelt(taint["effect"].text(), EffectSpelling::kubernetes)});
  }
  std::ranges::sort(taints);
  return taints;
}

Json listOf(const std::vector<Taint>& taints, EffectSpelling spelling) {
  Json list;
  for (const auto& taint : taints) {
    list.push_back({{"key", taint.key}, {"effect", spelt(taint.effect, spelling)}});
    if (!taint.value.empty()) list.back()["value"] = taint.value;
  }
  return list;
}

}  // namespace snp
