#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/node.h"
#include "model/pool_spec.h"

namespace snp {

// How far a pool is through a change. Anything but `finished` is work for the next run.
enum class Stage {
  finished,
  creating,  // made by a Create that has not returned
  incoming,  // the new pool of a blue-green rollout
  changing,  // being drained, shrunk or deleted
  canary,    // rolling, and no old machine has gone yet
  rolling,
};

// What we store on a cloud pool, as labels or tags.
struct PoolMarks {
  std::string lineage;  // empty: not our pool
  std::string owner;    // hash of the URN, or of the name
  std::string templateHash;
  std::string triggersHash;
  Stage stage = Stage::finished;
  std::optional<int> baseSize;  // while rolling: the size without the surge, over all of a lineage's pools
  bool deleting = false;        // the resource is being deleted, so no pool will take this one's place

  Labels toLabels() const;
  // Fails on the format of a later release.
  static Result<PoolMarks> fromLabels(const Labels& labels);
  // Whether the key is one of ours, keys::pool included.
  static bool ownsLabel(std::string_view key);
  bool operator==(const PoolMarks&) const = default;
};

enum class PoolState { running, busy, deleting, failed };

// A pool as the cloud shows it.
struct Pool {
  std::string id;
  std::string name;
  std::string logicalName;  // its keys::pool label, if any
  PoolState state = PoolState::running;
  std::string problem;  // what the cloud says is wrong with it
  int size = 0;
  PoolMarks marks;
  MachineTemplate machines;
  Fields liveFields;
  Labels nodeLabels;    // the cloud puts these on its nodes; other clusters may have the same
  Labels outputs;       // by output name, such as "instancePoolId"
  Names otherSettings;  // that it has, and that no input can declare; by the cloud's own names
  // What the cloud has set by itself, or by default, and is left out above. It counts only where a spec
  // declares it, and is not carried to a new pool. Live fields are among the open ones.
  MachineTemplate implied;

  bool isRolling() const { return marks.stage == Stage::canary || marks.stage == Stage::rolling; }
};

struct Machine {
  std::string id;
  std::string nodeName;  // where the cloud knows it
  std::string address;   // as a balancer lists it
  bool leaving = false;  // the cloud is removing it
  // The template's fields that the cloud shows per machine, with "" for one that is at its default.
  Fields fields;
  std::string providerId;  // its Node's, where the cloud knows it

  bool runs(const Node& node) const;
};

// One port of a cloud load balancer, and the pool that it is bound to.
struct BalancerTarget {
  std::string name;  // "balancer/service"
  std::string address;
  std::string poolId;
  std::vector<int> nodePorts;           // for traffic and for the health check
  Duration detection = 0s;              // how long it can take to notice a change
  std::map<std::string, bool> healthy;  // by Machine::address
};

// What the cloud knows of a node before it exists.
struct NodeForecast {
  Resources capacity;              // cpu, memory and devices; what is unknown is absent
  Labels labels;                   // those that the cloud will add, such as the instance type
  Names perPoolLabels;             // keys whose value cannot be known, and differs from every other pool's
  std::vector<std::string> zones;  // empty: as the old nodes
  // By instance type, the pods that a node takes unless it is set up otherwise. An old node that has another
  // limit than its type's shows such a set-up, and then the new nodes are taken to have that limit too.
  std::map<std::string, int64_t, std::less<>> usualPodLimits;
  std::vector<Taint> taints;  // those that the cloud will add
};

}  // namespace snp
