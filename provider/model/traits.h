#pragma once

#include <string_view>

namespace snp {

// How a kind of controller treats its pods. `plan/` goes by these, and never by the name of a kind.
struct Traits {
  // Every cluster has the kind and we always watch it, so an owner that we cannot find is just not seen yet.
  bool builtIn = false;
  // It runs one pod on each node, and would put that pod back there.
  bool perNode = false;
  // A replacement takes the old pod's name and ordinal, so it starts only once the old pod has gone.
  bool keepsPodNames = false;
  // It adopts and releases pods by their labels, and may run them for an owner that has a `hashLabel`.
  bool adoptsPods = false;
  // Its pods do a piece of work and end, as a Job's do.
  bool endsByItself = false;
  // Set if it runs its pods through ReplicaSets, which this label tells apart. Taking the label off a pod
  // starts a replacement while that pod still serves: a surge.
  std::string_view hashLabel;

  bool operator==(const Traits&) const = default;
};

}  // namespace snp
