#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "kube/kinds.h"
#include "model/writes.h"

namespace snp {

// A resourceVersion as a number. 0 where it is none, which is never taken for old.
uint64_t revisionOf(std::string_view resourceVersion);

// All objects of one kind.
struct Listing {
  std::string resourceVersion;
  Snapshot objects;
  bool rewound = false;  // the server has gone back in time, as after a restore
};

// One object's new state. `object` is empty if it was deleted.
struct StoreChange {
  uint64_t revision = 0;
  Snapshot object;
};

// The snapshot, and what keeps late news from turning it back. For one thread.
class Store {
 public:
  const Snapshot& snapshot() const { return snapshot_; }
  const Changes& changes() const { return changes_; }
  Changes takeChanges() { return std::exchange(changes_, {}); }

  // A list that began after all that we know.
  void reset(const Kind& kind, Listing listing);
  // From a watch, which may lag.
  void applyListing(const Kind& kind, Listing listing);
  void applyChange(const Kind& kind, const std::string& key, StoreChange change);

  // From the server's reply to a call of ours.
  void observe(const Kind& kind, JsonView object, SpecPool& specs);
  void podTerminates(const PodName& pod, WallTime now);
  void podIsGone(const PodName& pod);
  void nodeIsGone(const std::string& name);

 private:
  struct Known {
    uint64_t listed = 0;
    Table<uint64_t> observed;  // by key
  };

  // Replies that carry no resourceVersion are remembered by uid, until the next reset().
  struct Tombstone {
    std::string key;
    std::optional<WallTime> terminatesAt;  // none: gone
  };

  void afterChange(const Kind& kind, const std::string& key);
  void enforceTombstone(const Kind& kind, const std::string& key);

  Snapshot snapshot_;
  Changes changes_{.everything = true};
  std::map<const Kind*, Known> known_;
  std::map<const Kind*, Table<Tombstone>> tombstones_;
};

}  // namespace snp
