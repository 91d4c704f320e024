#include "rollout/record/settings_text.h"

#include <nlohmann/json.hpp>

#include "net/json.h"

namespace snp {
namespace {

std::string exactText(Duration duration) {
  return fmt::format("{}ms", duration.count());
}

Json encode(const Override& entry) {
  Json json{{"allowGap", entry.allowGap},
            {"allowDataLoss", entry.allowDataLoss},
            {"ignoreHealth", entry.ignoreHealth}};
  if (!entry.ns.empty()) json["namespace"] = entry.ns;
  if (!entry.workload.empty()) json["workload"] = entry.workload;
  if (entry.selector) json["selector"] = entry.selector->text();
  if (entry.move) json["move"] = nameOf(*entry.move);
  if (entry.evictAfter) json["evictAfter"] = exactText(*entry.evictAfter);
  return json;
}

}  // namespace

std::string settingsText(const RolloutSettings& settings, const SecretInputs& secrets) {
  Json json{{"requireZeroDowntime", settings.requireZeroDowntime}};
  for (const auto& [key, duration] : durationSettings) json[key] = exactText(settings.*duration);
  for (size_t index = 0; index < settings.overrides.size(); ++index) {
    // With a part masked, it could match other pods than it was meant for.
    if (!secrets.touch(fmt::format("/rollout/overrides/{}", index)))
      json["overrides"].push_back(encode(settings.overrides[index]));
  }
  return jsonText(json);
}

}  // namespace snp
