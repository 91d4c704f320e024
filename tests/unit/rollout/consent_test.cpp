// A run harms nobody who did not agree to it, and consent covers its own harm only.
#include "running.h"

namespace snp::sim {
namespace {

TEST_CASE_FIXTURE(Running, "a gap that first appears mid-run stops the run before the pod does") {
  populate({{"lone"}});
  when([&] { return world.vms.size() > 3; }, [&] { world.apps.at("lone").labelsAreFixed = true; });
  CHECK(says(up(large), "lone, allowGap: true"));
  settings.overrides = {{.workload = "lone", .allowGap = true}};
  world.apps.at("lone").mustEvict = true;
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "a Secret that goes after the preview stops the run before the first eviction") {
  when([&] { return world.vms.size() > 3; }, [&] { world.apps.at("db").secretDeletedAt = world.now; });
  CHECK(says(up(large), "cannot start without"));
  world.apps.at("db").secretDeletedAt.reset();
  CHECK(up(large));
  expectConverged(large);
}

TEST_CASE_FIXTURE(Running, "a cluster's last workloads stop only under onDelete: stop") {
  onDelete = OnDelete::drain;
  CHECK(says(destroy(), "[last-workloads]"));
  expectConverged(small);
  onDelete = OnDelete::stop;
  CHECK(destroy());
}

TEST_CASE_FIXTURE(Running, "a pool under a balancer is not replaced by another pool") {
  populate({{"ingress"}});
  bindBalancer(false);
  settings.strategy = Strategy::blueGreen;
  CHECK(says(up(large), "[pool-bound]"));
  expectConverged(small);
}

}  // namespace
}  // namespace snp::sim
