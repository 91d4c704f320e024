#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "base/result.h"
#include "kube/store.h"

namespace snp {

struct Outage {
  Instant since;
  Error cause;  // the latest
};

// What one kind's watch has brought. Only an object's last change is kept, so it cannot outgrow the cluster.
struct News {
  std::optional<Listing> listing;
  Table<StoreChange> changes;  // after the listing
};

// Hands news from the watch threads to the caller's.
class Inbox {
 public:
  using Delivery = std::map<const Kind*, News>;

  void post(const Kind& kind, Listing listing);
  void post(const Kind& kind, const std::string& key, StoreChange change);
  void markBroken(const Kind& kind, Outage outage);
  void markWorking(const Kind& kind);
  // Waits at most `patience` for news, or for a watch to break or recover. None if nothing happened.
  std::optional<Delivery> take(Duration patience);
  std::optional<Outage> longestOutage() const;
  // Whether all watches have worked ever since the last delivery. One that has recovered counts only once its
  // news has been taken.
  bool complete() const;

  // A watch thread's sleep, which close() ends.
  void pause(Duration duration);
  void close();

 private:
  mutable std::mutex mutex_;
  std::condition_variable arrived_;
  std::condition_variable closing_;
  Delivery news_;
  std::map<const Kind*, Outage> outages_;
  bool complete_ = true;
  bool eventful_ = false;
  bool closed_ = false;
};

}  // namespace snp
