#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "kube/cluster.h"
#include "kube/kube_api.h"

namespace snp {

// Sends Events in the background, once each. When too many wait, it drops the oldest.
class Announcer {
 public:
  explicit Announcer(KubeApi& api) : api_(api) {}
  Announcer(const Announcer&) = delete;
  Announcer& operator=(const Announcer&) = delete;
  // Gives those that wait at most a second.
  ~Announcer();

  void announce(const Event& event);

 private:
  void run();

  KubeApi& api_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<ApiRequest> waiting_;
  bool sending_ = false;
  Cancellation stop_;
  std::unique_ptr<Task> sender_;  // last, so that it ends first
};

}  // namespace snp
