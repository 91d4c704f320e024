#include "fleet/pool_view.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"
#include "cloud/backend.h"
#include "model/keys.h"
#include "plan/other_rollouts.h"
#include "plan/pools/pool_diff.h"
#include "rollout/leftovers.h"

namespace snp::fleet {
namespace {

using Part = Difference::Part;

std::optional<WallTime> lastFinish(const Record& record) {
  std::optional<WallTime> last;
  for (const auto& run : record.history) {
    if (run.outcome == "Finished") last = run.endedAt;
  }
  return last;
}

// A masked value differs from every real one, and so do the hashes and keys that come of it.
bool comesOfMask(const Difference& difference, const PoolSpec& spec) {
  if (!isMasked(spec)) return false;
  const bool strayKey =
      !difference.declared && difference.part != Part::field && difference.part != Part::taints;
  return strayKey ||
         (difference.key + difference.declared.value_or("")).find("[secret]") != std::string::npos;
}

Drift driftOf(const Record& record, const std::string& field, const std::string& declared,
              const std::string& found) {
  const std::string since = formatMicroTime(lastFinish(record).value_or(WallTime()));
  return {record.name, field, declared, found,
          shortHash(join({record.lineage, since, field, declared, found}, "\n"))};
}

std::vector<Drift> driftOf(const Record& record, const PoolSpec& spec, const Differences& differences) {
  std::vector<Drift> drift;
  for (const auto& difference : differences) {
    if (comesOfMask(difference, spec)) continue;
    const bool valueless = difference.part == Part::origin || difference.part == Part::triggers;
    const char* absent = difference.part == Part::field ? "the default" : "none";
    drift.push_back(driftOf(record, difference.subject(),
                            difference.declared.value_or(valueless ? "as last applied" : absent),
                            difference.found.value_or(valueless ? "another" : absent)));
  }
  return drift;
}

PoolView viewOf(const Record& record, const Names& nodes, const Snapshot& snapshot) {
  PoolView view{.name = record.name, .held = isHeld(record)};
  std::vector<std::string> unready;
  for (const auto& name : nodes) {
    const Node& node = snapshot.nodes.at(name);
    if (!node.ready) unready.push_back(name);
    if (node.kubeletVersion && (!view.version || node.kubeletVersion->olderThan(*view.version)))
      view.version = node.kubeletVersion;
    view.finishedAt = std::max(view.finishedAt, node.createdAt);
  }
  view.finishedAt = lastFinish(record).value_or(view.finishedAt);
  if (!view.version && record.applied) view.version = record.applied->version;
  if (!unready.empty()) {
    view.ailment = "has nodes that are not Ready: " + listSome(unready);
  } else if (nodes.empty() && record.applied && record.applied->size > 0) {
    view.ailment = "has no node";
  }
  return view;
}

// An adopted pool's nodes may lack our label, but clouds label nodes with their pool's id.
Names nodesOf(const Record& record, const PoolSpec& spec, const Snapshot& snapshot) {
  const auto hasLabel = [](const Node& node, const std::string& key, const std::string& value) {
    return !value.empty() && valueOf(node.labels, key) == value;
  };
  Names byId;
  Names byName;
  for (const auto& [name, node] : snapshot.nodes) {
    if (hasLabel(node, keys::pool, spec.logicalName)) byName.insert(name);
    if (std::ranges::any_of(backends(), [&](const Backend* backend) {
          return hasLabel(node, backend->poolIdLabel(), record.poolId);
        }))
      byId.insert(name);
  }
  return byId.empty() ? byName : byId;
}

Differences differencesOf(const PoolSpec& spec, const Node& node) {
  Differences differences = compare({spec.machines.labels}, {node.labels});
  for (const auto& taint : spec.machines.taints) {
    if (std::ranges::count(node.taints, taint) == 0) differences.push_back({Part::taints, "", taint.text()});
  }
  if (spec.version && node.kubeletVersion && node.kubeletVersion->olderThan(*spec.version))
    differences.push_back({Part::version, "", spec.version->text(), node.kubeletVersion->text()});
  return differences;
}

}  // namespace

PoolView viewInCloud(const Record& record, const Inventory& inventory, const Snapshot& snapshot,
                     WallTime now) {
  const PoolWithMachines* own = inventory.ownPools.empty() ? nullptr : &inventory.ownPools.front();
  const Names nodes = own != nullptr ? own->nodes(snapshot) : Names{};
  PoolView view = viewOf(record, nodes, snapshot);
  view.rolling = inventory.unfinished() || view.held || isRunning(record, snapshot, now);
  if (own != nullptr && view.ailment.empty() && std::ssize(nodes) < own->pool.size)
    view.ailment = fmt::format("has {} of its {}", nodes.size(), counted(own->pool.size, "node"));
  if (view.rolling || !record.applied) return view;
  const PoolSpec& spec = *record.applied;
  view.drift = own != nullptr
                   ? driftOf(record, spec, SpecComparer(spec, record.applied).drift(*own, snapshot))
                   : std::vector{driftOf(record, "pool", "present", "deleted")};
  return view;
}

PoolView viewByNodes(const Record& record, const Snapshot& snapshot) {
  if (!record.applied) return {.name = record.name, .rolling = true};
  const PoolSpec& spec = *record.applied;
  const Names nodes = nodesOf(record, spec, snapshot);
  PoolView view = viewOf(record, nodes, snapshot);
  view.rolling = isUnfinished(record);
  if (view.rolling) return view;

  Differences differences;
  if (const int count = static_cast<int>(nodes.size()); spec.sizeFrom(count) != count)
    differences.push_back({Part::size, "", std::to_string(spec.size), std::to_string(count)});
  Names seen;
  for (const auto& name : nodes) {
    for (auto& difference : differencesOf(spec, snapshot.nodes.at(name))) {
      if (seen.insert(difference.text()).second) differences.push_back(std::move(difference));
    }
  }
  view.drift = driftOf(record, spec, differences);
  return view;
}

bool isHistory(const Record& record, const std::vector<Pool>& pools) {
  return !record.applied || std::ranges::any_of(pools, [&](const Pool& pool) {
    return !pool.marks.lineage.empty() && pool.marks.owner == record.owner &&
           pool.marks.stage == Stage::finished;
  });
}

bool isHistory(const Record& record, const std::vector<Record>& records) {
  return std::ranges::any_of(records, [&](const Record& other) {
    return other.owner == record.owner && lastFinish(other) > lastFinish(record);
  });
}

}  // namespace snp::fleet
