#include "plan/pools/names.h"

#include <doctest/doctest.h>
#include <algorithm>

namespace snp {
namespace {

TEST_CASE("a compact name fits AKS's limits, is free, and is known again") {
  for (const std::string name : {"a", "win", "window", "workers", "twelveletter"}) {
    std::vector<Pool> pools;
    for (int count = 0; count < 8; ++count) {
      const std::string next = freeName(name, pools, "seed", Suffix::compact);
      CAPTURE(next);
      CHECK(next.size() <= (name.size() <= 6 ? 6 : 12));
      CHECK(next.front() == name.front());
      CHECK(std::ranges::count(pools, next, &Pool::name) == 0);
      CHECK(isNamedAfter(next, name));
      pools.push_back({.name = next});
    }
  }
}

TEST_CASE("a name that only starts alike is another pool's") {
  CHECK_FALSE(isNamedAfter("workers2", "workers"));
  CHECK_FALSE(isNamedAfter("workersabc", "workers"));
  const std::string second = freeName("generalpool1", {{.name = "generalpool1"}}, "", Suffix::compact);
  CHECK_FALSE(isNamedAfter(second, "generalpool2"));
}

}  // namespace
}  // namespace snp
