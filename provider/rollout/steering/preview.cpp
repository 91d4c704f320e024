#include "rollout/steering/preview.h"

#include "base/text.h"
#include "base/threads.h"
#include "plan/pools/waves.h"
#include "rollout/steering/read_check.h"

namespace snp {

Findings tryChecks(const Context& context, Cluster& cluster, const RolloutSettings& settings) {
  std::vector<std::optional<CheckReading>> readings(settings.checks.size());
  runSideBySide(readings.size(), [&](size_t index) {
    const Check& check = settings.checks[index];
    if (check.kind != Check::Kind::command)
      readings[index] = readCheck(cluster, check, "", context.cancellation);
    return true;
  });
  Findings findings;
  for (size_t index = 0; index < readings.size(); ++index) {
    const auto& reading = readings[index];
    if (!reading || reading->verdict == CheckReading::Verdict::good) continue;
    findings.push_back({codes::checkFails, fmt::format(R"(check "{}")", settings.checks[index].name),
                        "it " + reading->fullText(),
                        "The apply changes nothing until it passes. Fix the check or what it asks.",
                        fmt::format("rollout.checks[{}]", index)});
  }
  return findings;
}

Findings checkWindow(const RolloutSettings& settings, WallTime now) {
  if (!settings.windowIsClosed(now)) return {};
  return {{codes::windowClosed, "rollout.window", "it opens " + settings.window->nextOpening(now),
           "Until then an apply changes no node. Apply while it is open.", "rollout.window"}};
}

Findings checkEngineTimeout(const Context& context, const RolloutSettings& settings, Duration estimate) {
  if (!context.deadline) return {};
  const Duration timeout = std::chrono::ceil<std::chrono::seconds>(*context.deadline - context.clock.now());
  if (std::min(estimate, settings.runFor.value_or(estimate)) < timeout) return {};
  return {{codes::engineTimeout, "customTimeouts",
           fmt::format("the rollout should take about {}, and the engine gives it {}",
                       formatDuration(estimate), formatDuration(timeout)),
           "Raise that timeout, or set rollout.runFor well below it and apply until the pool is not held.",
           "rollout.runFor"}};
}

Findings checkSteersReplacement(const RolloutSettings& settings, WallTime now) {
  Findings findings;
  const auto refuse = [&](const char* input, const std::string& state) {
    findings.push_back(
        {codes::cannotHold, input,
         fmt::format("it {}, but the engine deletes the old pool as soon as the new one is made", state),
         "Drop replaceOnChanges or --replace, and change an input instead, such as triggers.", input});
  };
  if (settings.hold != Hold::never) refuse("rollout.hold", "is set");
  if (settings.runFor) refuse("rollout.runFor", "is set");
  if (settings.window && settings.windowIsClosed(now)) {
    refuse("rollout.window", "is closed until " + settings.window->nextOpening(now));
    findings.back().wayOn = "Apply while it is open.";
  }
  return findings;
}

std::string describeSteering(const RolloutSettings& settings, int oldNodes) {
  std::vector<std::string> sentences;
  if (const std::vector<int> ends = stepEnds(settings.steps, oldNodes); ends.size() > 1) {
    std::vector<std::string> counts;
    for (size_t index = 0; index + 1 < ends.size(); ++index) counts.push_back(std::to_string(ends[index]));
    sentences.push_back(fmt::format("It goes in {} steps: {}, then all {} old nodes.", ends.size(),
                                    join(counts, ", "), oldNodes));
  }
  std::vector<std::string> names;
  for (const Check& check : settings.checks)
    names.push_back(check.name + (check.kind == Check::Kind::command ? " (a command, not tried yet)" : ""));
  if (!names.empty())
    sentences.push_back(fmt::format("These checks must pass throughout: {}.", join(names, ", ")));
  if (settings.hold != Hold::never) {
    sentences.push_back(
        fmt::format("Unless it has been promoted, it holds {} with every machine.",
                    settings.hold == Hold::afterFirstStep ? "after the first step" : "before the removal"));
  }
  if (settings.runFor) {
    sentences.push_back(fmt::format("Each apply ends as held after about {}, and the next one goes on.",
                                    formatDuration(*settings.runFor)));
  }
  return join(sentences, " ");
}

}  // namespace snp
