#pragma once

#include <mutex>
#include <optional>

#include "model/routing.h"

namespace snp {

// Works out from the fate of our requests when the API server was away. Safe to use from any thread.
class OutageLog {
 public:
  void noteFailure(Instant now);
  void noteAnswer(Instant now);
  // The last that has ended. Outages that follow closely on each other count as one.
  std::optional<ServerOutage> last() const;

 private:
  mutable std::mutex mutex_;
  std::optional<ServerOutage> failures_;  // the first and the last since there was an answer
  std::optional<ServerOutage> last_;
};

}  // namespace snp
