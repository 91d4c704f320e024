#pragma once

#include <doctest/doctest.h>

#include <algorithm>

#include "base/text.h"
#include "simulator/control_plane.h"
#include "simulator/simulation.h"

namespace snp::sim {

// Three nodes that run a Deployment and a StatefulSet. The witness judges every test.
struct Running : Simulation {
  Running() : Simulation(1) {
    REQUIRE(up(small));
    populate({{"web", AppKind::deployment, 3}, {"db", AppKind::statefulSet, 3}});
  }
  ~Running() { CHECK(join(witness.complaints(), "\n") == ""); }

  // Runs the task once, as soon as the condition holds.
  void when(const std::function<bool()>& condition, const std::function<void()>& task) {
    world.after(100ms, [=, this] { condition() ? task() : when(condition, task); });
  }

  bool anyDetached() const {
    return std::ranges::any_of(world.api.pods, [](const auto& entry) {
      return entry.second.annotations.contains("safenodepool/detached") && !entry.second.terminating();
    });
  }

  bool oldNodesAreEmpty() const {
    return std::ranges::none_of(world.api.pods, [&](const auto& entry) {
      return entry.second.node.empty() || !entry.second.ready || world.vms.at(entry.second.node).is("small");
    });
  }

  static Mishaps killedAt(std::string write) {
    return {.end = Mishaps::End::kill, .endAtWrite = std::move(write)};
  }

  // A pod that no cordon keeps off.
  void landOn(const std::string& node, AppKind kind) {
    App late{.name = "late", .kind = kind};
    late.spec.tolerations = {{"", true}};
    deploy(world, late);
    runControllers(world);
    for (Pod* pod : world.podsOf(late)) {
      pod->node = node;
      world.publishPod(pod->key());
    }
  }

  std::string cordonedNode() const {
    return std::ranges::find_if(world.api.nodes, [](const auto& entry) { return entry.second.unschedulable; })
        ->first;
  }

  // In the text of the write that detaches a pod.
  static constexpr const char* detach = "pod-template-hash-";
  const PoolSpec small = poolOf(3, "small");
  const PoolSpec large = poolOf(3, "large");
};

inline bool says(const Result<>& result, std::string_view text) {
  return !result && result.error().message.find(text) != std::string::npos;
}

}  // namespace snp::sim
