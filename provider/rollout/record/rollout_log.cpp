#include "rollout/record/rollout_log.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/secret.h"

namespace snp {
namespace {

using Verdict = CheckReading::Verdict;

constexpr size_t longestReading = 200;

Verdict verdictNamed(const std::string& name) {
  for (const Verdict verdict : {Verdict::good, Verdict::bad}) {
    if (name == nameOf(verdict)) return verdict;
  }
  return Verdict::none;
}

// The oldest that tells nothing new. The first one always stays.
size_t leastTelling(const std::vector<CheckReading>& readings) {
  for (size_t index = 1; index + 1 < readings.size(); ++index) {
    const Verdict verdict = readings[index].verdict;
    if (readings[index - 1].verdict == verdict && readings[index + 1].verdict == verdict) return index;
  }
  return 1;
}

}  // namespace

const char* nameOf(CheckReading::Verdict verdict) {
  if (verdict == Verdict::none) return "no answer";
  return verdict == Verdict::good ? "good" : "bad";
}

Shortfall* RolloutLog::addShortfall(const std::string& workload, int readyBefore, WallTime now) {
  if (shortfalls.size() == mostShortfalls && !shortfalls.contains(workload)) {
    ++shortfallsLeftOut;
    const auto mildest =
        std::ranges::max_element(shortfalls, {}, [](const auto& entry) { return entry.second.fewestReady; });
    if (mildest->second.fewestReady < readyBefore) return nullptr;
    shortfalls.erase(mildest);
  }
  Shortfall& shortfall =
      shortfalls.try_emplace(workload, Shortfall{now, 0s, readyBefore, readyBefore}).first->second;
  shortfall.fewestReady = std::min(shortfall.fewestReady, readyBefore - 1);
  ++shortfall.pods;
  return &shortfall;
}

void RolloutLog::addReading(const std::string& check, CheckReading reading) {
  // Masked before it is cut, since half a secret would not be recognised.
  reading.text = redact(reading.text).substr(0, longestReading);
  auto& list = readings[check];
  list.push_back(std::move(reading));
  if (list.size() > mostReadings) list.erase(list.begin() + static_cast<std::ptrdiff_t>(leastTelling(list)));
}

Json RolloutLog::toJson() const {
  Json json{{"startedAt", formatMicroTime(startedAt)}, {"shortfallsLeftOut", shortfallsLeftOut}};
  if (receipt.runs > 0) json["receipt"] = receipt.toJson();
  for (const auto& [workload, shortfall] : shortfalls) {
    json["shortfalls"][redact(workload)] = {{"firstAt", formatTime(shortfall.firstAt)},
                                            {"lengthMs", shortfall.length.count()},
                                            {"readyBefore", shortfall.readyBefore},
                                            {"fewestReady", shortfall.fewestReady},
                                            {"pods", shortfall.pods}};
  }
  for (const auto& [check, list] : readings) {
    for (const CheckReading& reading : list) {
      json["readings"][redact(check)].push_back(
          {{"verdict", nameOf(reading.verdict)}, {"text", reading.text}, {"at", formatTime(reading.at)}});
    }
  }
  return json;
}

RolloutLog RolloutLog::of(JsonView json) {
  RolloutLog log{.startedAt = json["startedAt"].time().value_or(WallTime()),
                 .shortfallsLeftOut = json["shortfallsLeftOut"].count(),
                 .receipt = Receipt::of(json["receipt"])};
  for (const auto& workload : json["shortfalls"].keys()) {
    const JsonView entry = json["shortfalls"][workload];
    log.shortfalls[workload] = {entry["firstAt"].time().value_or(WallTime()),
                                Duration(entry["lengthMs"].count()), entry["readyBefore"].count(),
                                entry["fewestReady"].count(), entry["pods"].count()};
  }
  for (const auto& check : json["readings"].keys()) {
    for (const JsonView entry : json["readings"][check].items()) {
      log.readings[check].push_back({verdictNamed(entry["verdict"].text()), entry["text"].text(),
                                     entry["at"].time().value_or(WallTime())});
    }
  }
  return log;
}

}  // namespace snp
