// Replaces the pool of a model cluster, and prints what the provider's own code has cost, as JSON.
// Usage: bench_scale rollout|step NODES
#include <algorithm>
#include <random>

#include "base/text.h"
#include "fake_clock.h"
#include "large_cloud.h"
#include "rollout/pool_lifecycle.h"

namespace snp::scale {
namespace {

struct Replacement {
  explicit Replacement(int nodes)
      : before{"workers", "workers", nodes},
        cluster(std::make_unique<LargeCluster>(time, "old", nodes)),
        cloud(time, *cluster,
              {.id = "old",
               .name = "workers",
               .logicalName = "workers",
               .size = nodes,
               .marks = {"lineage", "owner", before.machines.hash()}}) {}

  // With the default settings. The run takes the cluster, and destroys it at its end.
  PoolOutcome run() {
    PoolSpec after = before;
    after.triggersHash = "changed";
    const auto connect = [&]() -> Result<std::unique_ptr<Cluster>> { return std::move(cluster); };
    return updatePool({{time, cancellation, reporter}, cloud, connect},
                      {"lineage", "owner", after, {}, before, "old"});
  }

  ModelTime time;
  Cancellation cancellation;
  RecordingReporter reporter;
  PoolSpec before;
  std::unique_ptr<LargeCluster> cluster;
  LargeCloud cloud;
};

int measureRollout(int nodes) {
  Replacement replacement(nodes);
  const PoolOutcome outcome = replacement.run();
  if (outcome.error || !outcome.report || outcome.report->pool.id != "new") {
    fmt::print(stderr, "the pool was not replaced: {}\n", outcome.error.value_or(Error{}).message);
    return 1;
  }
  fmt::print(R"({{"cpu": {}, "minutes": {}}})", replacement.time.providerSeconds(),
             replacement.time.elapsed() / 1.0min);
  return 0;
}

// Every Deployment is mid-surge. One replacement after another turns ready and then unready again.
int measureStep(int nodes) {
  constexpr size_t steps = 4000;
  Replacement replacement(nodes);
  LargeCluster& cluster = *replacement.cluster;
  cluster.replacementsTurnReady = false;
  std::vector<double> times;  // of the provider, at the end of each step
  // NOLINTNEXTLINE(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp): to be repeatable
  std::mt19937 random(1);
  size_t pod = 0;
  const auto surges = static_cast<size_t>(nodes * LargeCluster::movingPodsPerNode * 3 / 10);
  cluster.whenIdle = [&] {
    if (cluster.replacements() < surges) return;
    if (times.size() == steps) return replacement.cancellation.request();
    const bool turnsReady = times.size() % 2 == 0;
    times.push_back(replacement.time.providerSeconds());
    if (turnsReady) pod = random() % surges;
    cluster.setReady(pod, turnsReady);
  };
  const PoolOutcome outcome = replacement.run();
  if (times.size() < steps) {
    fmt::print(stderr, "the run ended early: {}\n", outcome.error.value_or(Error{}).message);
    return 1;
  }
  std::vector<double> lengths;
  for (size_t step = 1; step < steps; ++step) lengths.push_back(times[step] - times[step - 1]);
  std::ranges::sort(lengths);
  fmt::print(R"({{"cpu": {}}})", lengths[lengths.size() / 2]);
  return 0;
}

}  // namespace
}  // namespace snp::scale

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const int nodes = arguments.size() == 2 ? static_cast<int>(snp::parseInteger(arguments[1]).value_or(0)) : 0;
  if (nodes > 0 && arguments[0] == "rollout") return snp::scale::measureRollout(nodes);
  if (nodes > 0 && arguments[0] == "step") return snp::scale::measureStep(nodes);
  fmt::print(stderr, "Usage: bench_scale rollout|step NODES\n");
  return 2;
}
