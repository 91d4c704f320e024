#include "plan/pools/node_finder.h"

#include <absl/strings/ascii.h>

namespace snp {
namespace {

// Every form of id that Machine::runs() accepts ends in this.
std::string instanceIdIn(const std::string& id) {
  return absl::AsciiStrToLower(id.substr(id.rfind('/') + 1));
}

}  // namespace

const Node* NodeFinder::nodeOf(const Machine& machine) const {
  const Node* named = lookUp(snapshot_.nodes, machine.nodeName);
  if (named != nullptr && machine.runs(*named)) return named;
  if (byInstanceId_.empty()) {
    for (const auto& [name, node] : snapshot_.nodes) {
      for (const std::string* id : {&node.providerId, &node.systemUuid}) {
        if (!id->empty()) byInstanceId_[instanceIdIn(*id)].push_back(&node);
      }
    }
  }
  for (const std::string* id : {&machine.id, &machine.providerId}) {
    const auto candidates = byInstanceId_.find(instanceIdIn(*id));
    if (candidates == byInstanceId_.end()) continue;
    for (const Node* node : candidates->second) {
      if (machine.runs(*node)) return node;
    }
  }
  return nullptr;
}

Names nodesOf(const Snapshot& snapshot, const std::vector<Machine>& machines) {
  const NodeFinder finder(snapshot);
  Names names;
  for (const auto& machine : machines) {
    if (const Node* node = finder.nodeOf(machine)) names.insert(node->name);
  }
  return names;
}

std::vector<Machine> notJoined(const Snapshot& snapshot, std::vector<Machine> machines) {
  const NodeFinder finder(snapshot);
  std::erase_if(machines, [&](const Machine& machine) { return finder.nodeOf(machine) != nullptr; });
  return machines;
}

}  // namespace snp
