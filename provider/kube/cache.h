#pragma once

#include <map>
#include <set>
#include <vector>

#include "kube/cluster.h"
#include "kube/watch.h"

namespace snp {

// The reading half of a Cluster: lists and watches that feed a Store.
class Cache {
 public:
  Cache(KubeApi& api, const WatchTiming& timing);
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;
  ~Cache();

  Result<> load(Cluster::Scope scope);
  void follow();
  Result<> awaitChange(Duration patience);
  bool current() const { return inbox_.complete(); }

  const Snapshot& snapshot() const { return store_.snapshot(); }
  const Changes& changes() const { return store_.changes(); }
  Store& store() { return store_; }
  void observe(const Kind& kind, JsonView object) { store_.observe(kind, object, specs_); }

 private:
  Result<> loadKinds(const std::function<bool(const Kind&)>& wanted);
  void startWatches();
  void apply(Inbox::Delivery delivery);

  KubeApi& api_;
  WatchTiming timing_;
  SpecPool specs_;
  Store store_;
  Inbox inbox_;
  Cancellation stop_;
  std::map<const Kind*, std::string> listedAt_;
  bool following_ = false;
  std::map<const Kind*, std::unique_ptr<Task>> watches_;  // last, so that they end first
};

}  // namespace snp
