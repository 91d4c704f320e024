#include <doctest/doctest.h>

#include <cstdlib>

#include "base/text.h"
#include "story.h"

namespace snp::sim {
namespace {

std::optional<int64_t> variable(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr) return std::nullopt;
  const auto number = parseInteger(text);
  REQUIRE_MESSAGE(number.value_or(0) > 0, std::string(name), " must be a positive integer");
  return number;
}

void checkSeed(int64_t seed, bool tracing) {
  const auto broken = playStory(static_cast<uint64_t>(seed), tracing);
  CHECK_MESSAGE(broken.empty(), "SAFENODEPOOL_SEED=", seed, ": ", broken.empty() ? "" : broken.front());
}

TEST_CASE("every seeded story keeps the promises") {
  if (const auto replay = variable("SAFENODEPOOL_SEED")) return checkSeed(*replay, true);
  const int64_t first = variable("SAFENODEPOOL_FIRST_SEED").value_or(1);
  const int64_t count = variable("SAFENODEPOOL_SEEDS").value_or(1000);
  for (int64_t played = 0; played < count; ++played) checkSeed(first + played, false);
}

TEST_CASE("the stories that once found a fault keep the promises") {
  for (const int64_t seed : {
           1014,   // a pod lands on an emptied node while the pool's stage is written
           5427,   // a killed run's machines join with a version that is too old by now
           5927,   // a killed run's surge machines have not joined when the next preflight runs
           7158,   // the reply to a Delete's first mark is lost
           11219,  // a pod has to be moved off a node that was empty at first
           15480,  // a detached pod's eviction is refused, so its surge is not free yet
           19386,  // the old config comes back while a node is barred to its DaemonSet pod
           19605,  // a detached ingress pod's replacement is on a node that now leaves too
           19908,  // an undo finds detached pods on the nodes that stay
           23222,  // a ReplicaSet has not yet dropped the surplus that reattaching made
           31968,  // a flapping pod's budget is seen to allow an eviction before the pod is seen ready
           34001,  // an undo finds only the new pool, which still has its suffix
       }) {
    checkSeed(seed, false);
  }
}

}  // namespace
}  // namespace snp::sim
