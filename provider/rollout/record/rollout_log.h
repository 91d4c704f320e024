#pragma once

#include <string>
#include <vector>

#include "model/snapshot.h"
#include "net/json_view.h"
#include "rollout/record/receipt.h"

namespace snp {

// One answer of one of the user's checks.
struct CheckReading {
  enum class Verdict { good, bad, none };

  Verdict verdict = Verdict::none;
  std::string text;  // "read 0.3, above its max of 0.05"
  WallTime at;
  // With no verdict: what the check measures has fallen silent, and not the way to it.
  bool isSilence = false;
  std::string output;  // a program's or a server's own words, which go to the terminal only

  // With the output.
  std::string fullText() const { return output.empty() ? text : text + ": " + output; }
};

const char* nameOf(CheckReading::Verdict verdict);

// How short a workload ran because we took a ready pod from it.
struct Shortfall {
  WallTime firstAt;
  Duration length = 0s;  // in all
  int readyBefore = 0;
  int fewestReady = 0;
  int pods = 0;  // that we took
};

// What a report needs beyond the timeline. It spans all runs of one rollout, and is bounded on any cluster.
struct RolloutLog {
  static constexpr size_t mostShortfalls = 500;
  static constexpr size_t mostReadings = 40;  // of one check

  WallTime startedAt;
  Table<Shortfall> shortfalls;  // by workload
  int shortfallsLeftOut = 0;
  Table<std::vector<CheckReading>> readings;  // by check
  Receipt receipt;

  // Null if there is no room. A workload with no ready pod takes the place of one that kept some.
  Shortfall* addShortfall(const std::string& workload, int readyBefore, WallTime now);
  // When there are too many, repeats of a verdict go first.
  void addReading(const std::string& check, CheckReading reading);

  Json toJson() const;
  static RolloutLog of(JsonView json);
};

}  // namespace snp
