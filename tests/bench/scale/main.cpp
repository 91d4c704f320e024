// Replaces the pool of a model cluster, and prints what the provider's own code has cost, as JSON.
// Usage: bench_scale rollout|tenths|step NODES
#include <algorithm>
#include <deque>
#include <random>

#include "base/text.h"
#include "fake_clock.h"
#include "large_cloud.h"
#include "rollout/pool_lifecycle.h"
#include "simulator/fiber.h"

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

// The nodes are shared out among clusters whose rollouts take turns, a step each. So the work is that of one
// small cluster, times their number, but it competes for the CPU's caches as that of a large one does.
int measureRollouts(int nodes, int clusters) {
  std::deque<Replacement> replacements;
  std::deque<sim::Fiber> runs;
  bool allReplaced = true;
  double seconds = 0;
  for (int count = 0; count < clusters; ++count) {
    Replacement& replacement = replacements.emplace_back(nodes / clusters);
    replacement.cluster->beforeWait = [] { sim::Fiber::running()->yield(); };
    runs.emplace_back([&] {
      const double before = replacement.time.providerSeconds();
      const PoolOutcome outcome = replacement.run();
      seconds += replacement.time.providerSeconds() - before;
      if (!outcome.error && outcome.report && outcome.report->pool.id == "new") return;
      fmt::print(stderr, "the pool was not replaced: {}\n", outcome.error.value_or(Error{}).message);
      allReplaced = false;
    });
  }
  while (!std::ranges::all_of(runs, &sim::Fiber::ended)) {
    for (sim::Fiber& run : runs) run.resume();
  }
  fmt::print(R"({{"cpu": {}, "minutes": {}}})", seconds, replacements.front().time.elapsed() / 1.0min);
  return allReplaced ? 0 : 1;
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
  if (nodes > 0 && arguments[0] == "rollout") return snp::scale::measureRollouts(nodes, 1);
  if (nodes > 0 && arguments[0] == "tenths") return snp::scale::measureRollouts(nodes, 10);
  if (nodes > 0 && arguments[0] == "step") return snp::scale::measureStep(nodes);
  fmt::print(stderr, "Usage: bench_scale rollout|tenths|step NODES\n");
  return 2;
}
