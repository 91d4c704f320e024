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
  const auto broken = Story(static_cast<uint64_t>(seed), tracing).play();
  CHECK_MESSAGE(broken.empty(), "SAFENODEPOOL_SEED=", seed, ": ", broken.empty() ? "" : broken.front());
}

TEST_CASE("every seeded story keeps the promises") {
  if (const auto replay = variable("SAFENODEPOOL_SEED")) return checkSeed(*replay, true);
  const int64_t first = variable("SAFENODEPOOL_FIRST_SEED").value_or(1);
  const int64_t count = variable("SAFENODEPOOL_SEEDS").value_or(1000);
  for (int64_t played = 0; played < count; ++played) checkSeed(first + played, false);
}

}  // namespace
}  // namespace snp::sim
