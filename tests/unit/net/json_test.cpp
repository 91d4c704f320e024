#include "net/json.h"

#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

namespace snp {
namespace {

TEST_CASE("JSON of too many values is refused before it is built") {
  std::string text = "[";
  for (int pair = 0; pair < maxJsonValues / 2; ++pair) text += "[],";
  const auto parsed = parseJson(text + "0]");
  REQUIRE(!parsed);
  CHECK(parsed.error().message == "JSON of more than 4000000 values");
}

}  // namespace
}  // namespace snp
