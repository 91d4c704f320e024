#include "plan/pools/lost_settings.h"

#include <doctest/doctest.h>

namespace snp {
namespace {

TEST_CASE("a label that someone gave the pool is carried, and a taint blocks") {
  Pool old{.name = "workers"};
  const PoolSpec spec{"workers"};
  const auto first = [&] { return checkUnnamedSettings(old, spec, spec, Succession::newPool).at(0); };
  old.machines.labels = {{"team", "shop"}};
  CHECK(first().code.name == "settings-carried");
  CHECK_FALSE(first().blocks());
  old.machines.taints = {{"tier", "web", "NoSchedule"}};
  CHECK(first().code.name == "settings-not-declared");
  CHECK(first().blocks());
}

}  // namespace
}  // namespace snp
