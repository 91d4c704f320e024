#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/amount.h"
#include "model/labels.h"

namespace snp {

enum class Strategy { automatic, blueGreen, rolling };

// How a pod leaves its node.
enum class Move { surge, evict, wait, leave, forceDelete };

std::optional<Move> parseMove(std::string_view name);
std::string_view nameOf(Move move);

struct Override {
  std::string ns;        // empty: every namespace
  std::string workload;  // "name" or "Kind/name"; a pod with no controller goes by its own name
  std::optional<Selector> selector;
  std::optional<Move> move;
  std::optional<Duration> evictAfter;
  bool allowGap = false;
  bool allowDataLoss = false;
  bool ignoreHealth = false;

  bool givesUpData() const { return allowDataLoss || move == Move::leave; }
};

// The `rollout` input.
struct RolloutSettings {
  Strategy strategy = Strategy::automatic;
  Amount maxSurge{1};
  Amount maxUnavailable{0};
  Duration timeout = 1h;
  Duration readyTimeout = 10min;
  Duration settle = 2s;
  Duration trafficDelay = 3s;
  Duration soak = 1min;
  Duration deregisterDelay = 1min;
  bool pauseOnFailure = false;
  bool requireZeroDowntime = false;
  std::vector<Override> overrides;
};

}  // namespace snp
