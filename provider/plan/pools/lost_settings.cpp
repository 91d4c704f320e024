#include "plan/pools/lost_settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "plan/pools/pool_diff.h"

namespace snp {
namespace {

using Part = Difference::Part;

std::vector<std::string> lostSettings(const Pool& old, const PoolSpec& spec, const PoolSpec& previous) {
  std::vector<std::string> lost;
  for (const auto& [key, value] : old.machines.fields) {
    if (!spec.machines.fields.contains(key) && !previous.machines.fields.contains(key) && !spec.names(key))
      lost.push_back(fmt::format("{} {}", Difference{Part::field, key}.subject(), value));
  }
  for (const Taint& taint : old.machines.taints) {
    const auto names = [&](const PoolSpec& one) {
      return std::ranges::count(one.machines.taints, taint.key, &Taint::key) > 0;
    };
    if (!spec.names(taintsPointer) && !names(spec) && !names(previous))
      lost.push_back("taint " + taint.text());
  }
  return lost;
}

std::vector<std::string> carriedSettings(const PoolSpec& spec, const PoolSpec& carried) {
  std::vector<std::string> names;
  const auto add = [&](Part part, const Labels& declared, const Labels& all) {
    for (const auto& [key, value] : all) {
      if (!declared.contains(key)) names.push_back(Difference{part, key}.subject());
    }
  };
  add(Part::label, spec.machines.labels, carried.machines.labels);
  add(Part::openField, spec.machines.openFields, carried.machines.openFields);
  add(Part::liveField, spec.liveFields, carried.liveFields);
  return names;
}

}  // namespace

Findings checkUnnamedSettings(const Pool& old, const PoolSpec& spec, const std::optional<PoolSpec>& previous,
                              Succession succession) {
  const std::string subject = "pool " + old.name;
  Findings findings;
  if (const auto lost = lostSettings(old, spec, previous.value_or(spec)); !lost.empty()) {
    findings.push_back({codes::settingsNotDeclared, subject,
                        "the new nodes will lack what the program does not name: " + join(lost, "; "),
                        "To keep a setting, declare it. To drop it, declare it as empty."});
  }
  if (succession == Succession::samePool) return findings;
  if (!old.otherSettings.empty()) {
    findings.push_back(
        {codes::settingsNotCarried, subject,
         "a new pool will lack its " + join({old.otherSettings.begin(), old.otherSettings.end()}, ", "),
         "Remove them from the old pool first, or keep the native resource and protect it with a "
         "NodePoolGuard."});
  }
  if (const auto carried = carriedSettings(spec, SpecComparer(spec, previous).withCarriedOver(old));
      !carried.empty()) {
    findings.push_back(
        {codes::settingsCarried, subject,
         "the new pool gets these from it, though the program does not name them: " + join(carried, ", "),
         "To drop one, declare another value, or remove it from the pool in the cloud first."});
  }
  return findings;
}

}  // namespace snp
