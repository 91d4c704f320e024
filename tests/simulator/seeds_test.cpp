#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/crypto.h"
#include "base/text.h"
#include "simulator/story.h"
#include "simulator/troubled_cluster.h"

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
  const auto broken = Story(static_cast<uint64_t>(seed), tracing).play();
  CHECK_MESSAGE(broken.empty(), "SAFENODEPOOL_SEED=", seed, ": ", broken.empty() ? "" : broken.front());
}

TEST_CASE("every seeded story keeps the promises") {
  if (const auto replay = variable("SAFENODEPOOL_SEED")) return checkSeed(*replay, true);
  const int64_t first = variable("SAFENODEPOOL_FIRST_SEED").value_or(1);
  const int64_t count = variable("SAFENODEPOOL_SEEDS").value_or(1000);
  for (int64_t played = 0; played < count; ++played) checkSeed(first + played, false);
}

TEST_CASE("every steered story keeps the promises, through steps, holds, pauses and aborts") {
  const auto replay = variable("SAFENODEPOOL_SEED");
  const int64_t first = replay.value_or(variable("SAFENODEPOOL_FIRST_SEED").value_or(1));
  const int64_t count = replay ? 1 : 1 + variable("SAFENODEPOOL_SEEDS").value_or(1000) / 3;
  for (int64_t seed = first; seed < first + count; ++seed) {
    const auto broken = Story(static_cast<uint64_t>(seed), replay.has_value()).playSteered();
    CHECK_MESSAGE(broken.empty(), "SAFENODEPOOL_SEED=", seed, ": ", broken.empty() ? "" : broken.front());
  }
}

TEST_CASE("every story of many runs keeps the promises, while the world moves between them") {
  const auto replay = variable("SAFENODEPOOL_SEED");
  const int64_t first = replay.value_or(variable("SAFENODEPOOL_FIRST_SEED").value_or(1));
  const int64_t count = replay ? 1 : variable("SAFENODEPOOL_SEEDS").value_or(300);
  for (int64_t seed = first; seed < first + count; ++seed) {
    const auto broken = Story(static_cast<uint64_t>(seed), replay.has_value()).playOverManyRuns();
    CHECK_MESSAGE(broken.empty(), "SAFENODEPOOL_SEED=", seed, ": ", broken.empty() ? "" : broken.front());
  }
}

TEST_CASE("all three kinds of story keep the promises where rolling takes a second pool") {
  const auto replay = variable("SAFENODEPOOL_SEED");
  const int64_t first = replay.value_or(variable("SAFENODEPOOL_FIRST_SEED").value_or(1));
  const int64_t count = replay ? 1 : 1 + variable("SAFENODEPOOL_SEEDS").value_or(1000) / 2;
  for (int64_t seed = first; seed < first + count; ++seed) {
    const std::array kinds{&Story::play, &Story::playSteered, &Story::playOverManyRuns};
    const auto play = kinds.at(static_cast<size_t>(seed) % kinds.size());
    const auto broken = (Story(static_cast<uint64_t>(seed), replay.has_value()).withFixedTemplates().*play)();
    CHECK_MESSAGE(broken.empty(), "SAFENODEPOOL_SEED=", seed, ": ", broken.empty() ? "" : broken.front());
  }
}

TEST_CASE("no run stalls after a clean preview on a cluster that does not change") {
  const auto replay = variable("SAFENODEPOOL_SEED");
  const int64_t first = replay.value_or(variable("SAFENODEPOOL_FIRST_SEED").value_or(1));
  const int64_t count = replay ? 1 : 1 + variable("SAFENODEPOOL_SEEDS").value_or(1000) / 2;
  int64_t clean = 0;
  for (int64_t seed = first; seed < first + count; ++seed) {
    TroubledCluster cluster(static_cast<uint64_t>(seed), replay.has_value());
    clean += cluster.play() == TroubledCluster::Verdict::clean ? 1 : 0;
    const auto& broken = cluster.complaints();
    CHECK_MESSAGE(broken.empty(), "SAFENODEPOOL_SEED=", seed, ": ", broken.empty() ? "" : broken.front());
  }
  if (count < 100) return;
  MESSAGE(clean, " of ", count, " previews were clean");
  CHECK_MESSAGE(clean > count / 3, "a preview that warns of everything says nothing");
}

TEST_CASE("a run that follows only what changed writes the same as one that weighs everything at each step") {
  const auto replay = variable("SAFENODEPOOL_SEED");
  const int64_t first = replay.value_or(variable("SAFENODEPOOL_FIRST_SEED").value_or(1));
  const int64_t count = replay ? 1 : 1 + variable("SAFENODEPOOL_SEEDS").value_or(1000) / 10;
  for (auto seed = static_cast<uint64_t>(first); seed < static_cast<uint64_t>(first + count); ++seed) {
    const auto following = Story(seed, false).writes(true);
    const auto weighing = Story(seed, false).writes(false);
    const auto [ours, theirs] = std::ranges::mismatch(following, weighing);
    const std::string write = ours != following.end() ? *ours : "nothing more";
    const std::string expected = theirs != weighing.end() ? *theirs : "nothing more";
    CHECK_MESSAGE(write == expected, "SAFENODEPOOL_SEED=", seed);
  }
}

// For a change that must not alter behaviour: run it before and after, and compare what it prints.
TEST_CASE("print a digest of each seed's writes" * doctest::skip()) {
  const int64_t first = variable("SAFENODEPOOL_FIRST_SEED").value_or(1);
  for (int64_t seed = first; seed < first + variable("SAFENODEPOOL_SEEDS").value_or(1000); ++seed) {
    const auto writes = Story(static_cast<uint64_t>(seed), false).writes(true);
    fmt::print("{} {} {}\n", seed, writes.size(), shortHash(join(writes, "\n")));
  }
}

}  // namespace
}  // namespace snp::sim
