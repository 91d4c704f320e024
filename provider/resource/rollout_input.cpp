#include "resource/rollout_input.h"

#include "net/user_file.h"
#include "resource/steering_input.h"

namespace snp {
namespace {

Override overrideOf(JsonView given) {
  Override result{.ns = given["namespace"].text(),
                  .workload = given["workload"].text(),
                  .move = parseMove(given["move"].text()),
                  .evictAfter = parseDuration(given["evictAfter"].text()),
                  .allowGap = member(given, "allowGap") == true,
                  .allowDataLoss = member(given, "allowDataLoss") == true,
                  .ignoreHealth = member(given, "ignoreHealth") == true};
  if (const auto selector = Selector::parse(given["selector"].text())) result.selector = *selector;
  return result;
}

std::optional<std::string> overrideProblem(const Json& given) {
  if (!given.is_object()) return std::nullopt;
  if (given.contains("workload") && given.contains("selector")) {
    return "has both a workload and a selector. Keep one of them";
  }
  if (!given.contains("namespace") && !given.contains("workload") && !given.contains("selector")) {
    return "does not say which pods it is for. Give it a namespace, a workload or a selector";
  }
  return std::nullopt;
}

}  // namespace

RolloutSettings settingsOf(JsonView rollout) {
  RolloutSettings settings;
  if (member(rollout, "strategy") == "blueGreen") settings.strategy = Strategy::blueGreen;
  if (member(rollout, "strategy") == "rolling") settings.strategy = Strategy::rolling;
  for (const auto& [key, amount] :
       {std::pair{"maxSurge", &settings.maxSurge}, {"maxUnavailable", &settings.maxUnavailable}}) {
    *amount = Amount::parse(rollout[key].text()).value_or(*amount);
  }
  for (const auto& [key, duration] : durationSettings)
    settings.*duration = parseDuration(rollout[key].text()).value_or(settings.*duration);
  settings.pauseOnFailure = member(rollout, "onFailure") == "pause";
  settings.requireZeroDowntime = member(rollout, "requireZeroDowntime") != false;
  for (const Json& given : member(rollout, "overrides")) {
    if (!containsUnknown(given)) settings.overrides.push_back(overrideOf(given));
  }
  readSteering(rollout, settings);
  return settings;
}

bool acceptsDowntime(const Json& inputs) {
  return member(member(inputs, "rollout"), "requireZeroDowntime") == false;
}

void ignoreFormerDefault(const Json& storedInputs, bool hasNote, InputChanges& changes) {
  if (hasNote || !acceptsDowntime(storedInputs)) return;
  std::erase_if(changes,
                [](const InputChange& change) { return change.path() == "rollout.requireZeroDowntime"; });
}

std::optional<OnDelete> onDeleteOf(const Json& inputs) {
  const Json& given = member(inputs, "onDelete");
  if (given == "force" || environmentVariable("SAFENODEPOOL_FORCE_DELETE") == "1") return OnDelete::force;
  if (given == "stop" || environmentVariable("SAFENODEPOOL_STOP_PODS") == "1") return OnDelete::stop;
  return given == "drain" ? std::optional(OnDelete::drain) : std::nullopt;
}

InputProblems rolloutProblems(const Json& rollout) {
  InputProblems problems = steeringProblems(rollout);
  const RolloutSettings settings = settingsOf(rollout);
  if (settings.maxSurge.value == 0 && settings.maxUnavailable.value == 0 &&
      !isUnknown(member(rollout, "maxUnavailable"))) {
    problems.push_back({"rollout.maxSurge",
                        "is 0, and so is maxUnavailable, so no node could be replaced. Raise one of them"});
  }
  size_t index = 0;
  for (const Json& given : member(rollout, "overrides")) {
    if (const auto problem = overrideProblem(given)) {
      problems.push_back({childPath("rollout.overrides", index), *problem});
    }
    ++index;
  }
  return problems;
}

}  // namespace snp
