#pragma once

#include <string>
#include <vector>

#include "model/changes.h"
#include "plan/hash_table.h"
#include "plan/moving/drain.h"
#include "plan/node_marks.h"

namespace snp {

// What each pod's decision asks about its node, read again only when that node changes. It points into the
// snapshot.
class NodeIndex {
 public:
  struct Entry {
    const Node* node = nullptr;  // null if there is none of that name
    bool isDown = false;
    bool leaving = false;  // these two as in the drain
    bool arrival = false;
    NodeMarks marks;
  };

  struct StoredBaseline {
    const Node* node;
    Baseline baseline;
  };

  explicit NodeIndex(const Snapshot& snapshot) : snapshot_(snapshot) {}

  // Must hear of every change, and a change of the drain is one of everything. Returns the uids of the
  // workloads that have a baseline on a changed node, or had one.
  Names update(const Changes& changes, const Drain& drain);

  const Entry& operator[](const std::string& name) const;
  const std::vector<StoredBaseline>& baselinesOf(const std::string& workloadUid) const;

 private:
  void forget(const std::string& name, Names& touched);
  void read(const std::string& name, const Drain& drain, Names& touched);

  const Snapshot& snapshot_;
  HashTable<Entry> entries_;
  HashTable<std::vector<StoredBaseline>> baselines_;  // by workload uid
};

}  // namespace snp
