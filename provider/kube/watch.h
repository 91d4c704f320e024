#pragma once

#include <string>

#include "kube/inbox.h"
#include "kube/kube_api.h"

namespace snp {

struct WatchTiming {
  // The server ends each watch after `length`. One that is still open `grace` later has stalled.
  Duration length = 20s;
  Duration grace = 5s;
  Duration firstPause = 100ms;
  Duration longestPause = 3s;
  // For an optional kind that we may list but not watch, or that the cluster no longer serves.
  Duration pollPeriod = 5s;
  Duration longestOutage = 5min;
  Duration longestDenial = 30s;  // enough for a server that has just started to load its roles
};

// With `stop`, each page gets one try.
tl::expected<Listing, ListError> listKind(KubeApi& api, const Kind& kind, SpecPool& specs,
                                          const Cancellation* stop = nullptr);

// Follows one kind, and posts what happens to it.
class Watch {
 public:
  // What the watches of a cluster have in common.
  struct Shared {
    KubeApi& api;
    SpecPool& specs;
    Inbox& inbox;
    const Cancellation& stop;
    WatchTiming timing;
  };

  Watch(const Shared& shared, const Kind& kind, std::string resourceVersion);
  // Until `stop`.
  void run();

 private:
  enum class Next { watch, probe, relist, poll };

  Result<> step();
  Result<> relist();
  Result<> watchOnce();
  Result<> consume(std::string_view chunk);
  Result<> handleEvent(std::string_view line);
  Error refusal(const HttpResponse& response);

  Shared shared_;
  const Kind& kind_;
  std::string resourceVersion_;
  Next next_ = Next::watch;
  std::string partialLine_;
};

}  // namespace snp
