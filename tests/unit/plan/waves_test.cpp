#include "plan/pools/waves.h"

#include <doctest/doctest.h>

#include "base/text.h"
#include "model/keys.h"

namespace snp {
namespace {

// A node's name starts with its zone. A bar ends a step.
std::string wavesIn(const Names& nodes, std::vector<Amount> steps, const Names& begun = {}) {
  Snapshot snapshot;
  for (const auto& name : nodes) {
    Node& node =
        snapshot.nodes[name] = {.name = name, .labels = {{keys::zone, name.substr(0, 1)}}, .ready = true};
    node.unschedulable = begun.contains(name);
    if (node.unschedulable) node.annotations = {{keys::run, "ours"}, {keys::changes, "cordon"}};
  }
  std::vector<std::string> texts;
  Names done;
  for (const Wave& wave : wavesOf(nodes, snapshot, {.steps = std::move(steps)}, {})) {
    std::vector<std::string> added;
    for (const auto& name : wave.nodes) {
      if (done.insert(name).second) added.push_back(name);
    }
    texts.push_back(join(added, "+") + (wave.endsStep ? " |" : ""));
  }
  return join(texts, " ");
}

TEST_CASE("steps count from the start, round up, and end with the rest") {
  CHECK(stepEnds({{1}, {25, true}}, 10) == std::vector{1, 3, 10});
  CHECK(stepEnds({{1}, {25, true}, {100, true}}, 4) == std::vector{1, 4});
  CHECK(stepEnds({{5}}, 3) == std::vector{3});
}

TEST_CASE("steps finish one zone before the next, and go on where an earlier run was") {
  const Names nodes{"a1", "a2", "b1", "b2", "c1"};
  CHECK(wavesIn(nodes, {}) == "a1+a2+b1+b2+c1 |");
  CHECK(wavesIn(nodes, {{1}, {3}}) == "a1 | a2 b1 | b2 c1 |");
  CHECK(wavesIn(nodes, {{1}, {3}}, {"b2"}) == "b2 | b1 a1 | a2 c1 |");
  CHECK(wavesIn(nodes, {{1}, {3}}, {"b1", "b2", "c1"}) == "b1+b2+c1 | a1+a2 |");
}

}  // namespace
}  // namespace snp
