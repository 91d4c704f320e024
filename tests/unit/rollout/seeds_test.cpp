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

TEST_CASE("every seeded story keeps the promises") {
  const auto replay = variable("SAFENODEPOOL_SEED");
  const int64_t last = replay.value_or(variable("SAFENODEPOOL_SEEDS").value_or(1000));
  for (int64_t seed = replay.value_or(1); seed <= last; ++seed) {
    const auto broken = playStory(static_cast<uint64_t>(seed), replay.has_value());
    CHECK_MESSAGE(broken.empty(), "SAFENODEPOOL_SEED=", seed, ": ", broken.empty() ? "" : broken.front());
  }
}

}  // namespace
}  // namespace snp::sim
