#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/amount.h"
#include "model/endpoint.h"
#include "model/labels.h"
#include "model/window.h"

namespace snp {

enum class Strategy { automatic, blueGreen, rolling };

// What deleting a resource does to the pods on its nodes.
enum class OnDelete { drain, stop, force };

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
};

// Where a rollout ends until someone promotes it.
enum class Hold { never, afterFirstStep, beforeRemoval };

std::optional<Hold> parseHold(std::string_view name);
std::string_view nameOf(Hold hold);

// A user's own measure of health.
struct Check {
  enum class Kind { prometheus, http, command };

  std::string name;
  Kind kind = Kind::command;
  int failureLimit = 3;
  Duration interval = 10s;
  Endpoint endpoint;
  std::string query;
  std::optional<double> min;
  std::optional<double> max;
  std::vector<std::string> command;
};

struct Hook {
  std::vector<std::string> command;  // empty: a request to the endpoint
  Endpoint endpoint;
};

// The `rollout` input, which schema/schema.json declares. A test holds these defaults against it.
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
  bool requireZeroDowntime = true;
  std::vector<Override> overrides;
  std::vector<Amount> steps;
  Hold hold = Hold::never;
  std::vector<Check> checks;
  std::optional<Hook> beforeNode;
  std::optional<Hook> afterNode;
  std::vector<Secret> notify;
  std::optional<Window> window;
  std::optional<Duration> runFor;

  bool windowIsClosed(WallTime now) const { return window && !window->isOpen(now); }
};

// By their names in the schema, for all code that reads or stores them.
inline constexpr std::array<std::pair<const char*, Duration RolloutSettings::*>, 6> durationSettings{{
    {"timeout", &RolloutSettings::timeout},
    {"readyTimeout", &RolloutSettings::readyTimeout},
    {"settle", &RolloutSettings::settle},
    {"trafficDelay", &RolloutSettings::trafficDelay},
    {"soak", &RolloutSettings::soak},
    {"deregisterDelay", &RolloutSettings::deregisterDelay},
}};

}  // namespace snp
