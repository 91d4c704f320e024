#include "rollout/steps/stop.h"

#include "base/text.h"
#include "rollout/preflight.h"

namespace snp {
namespace {

std::string whatIsKept(const PoolRun& pools) {
  std::vector<std::string> kept;
  std::string text;
  for (const auto& own : pools.inventory().ownPools) {
    if (own.isBeingDeleted() || pools.progress.poolsAskedToRemove.contains(own.pool.id)) {
      text += fmt::format("\nThe cloud has been asked to remove machines of pool {}.", own.pool.name);
    } else {
      kept.push_back(own.pool.name);
    }
  }
  if (kept.empty()) return text;
  return text + fmt::format("\nThe machines of {} {} are kept.", kept.size() == 1 ? "pool" : "pools",
                            join(kept, " and "));
}

}  // namespace

Error stop(PoolRun& pools, const Error& cause, const std::string& action) {
  std::string message = fmt::format("Could not {}: {}", action, sentenceOf(cause));
  const auto released = pools.releasePods();
  if (pools.run().hasLostLease()) {
    // What this run knows of the pools is out of date.
    return {
        cause.kind,
        message + "\nThis run has changed nothing since. `safenodepool status` shows where things stand."};
  }
  if (!released)
    message += fmt::format("\nPods may still be detached ({}); they keep serving.", released.error().message);
  message += whatIsKept(pools);
  if (released) std::ignore = pools.run().journal().end(Ending::stopped, message);
  return {cause.kind, message};
}

}  // namespace snp
