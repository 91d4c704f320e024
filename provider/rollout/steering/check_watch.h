#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "plan/health/gate.h"
#include "rollout/steering/read_check.h"

namespace snp {

// Reads each of the user's checks at its interval, in the background, for as long as it exists.
class CheckWatch {
 public:
  CheckWatch(Clock& clock, Cluster& cluster, const RolloutSettings& settings, std::string poolName);
  CheckWatch(const CheckWatch&) = delete;
  CheckWatch& operator=(const CheckWatch&) = delete;
  ~CheckWatch();

  // Takes in the readings that have come, and adds them to the log.
  void collect(RolloutLog& log, Reporter& reporter);
  // From here on, the silence of a check that has passed is held against the new nodes.
  void notePodsMove() { podsMove_ = true; }
  // Passes if each check's last reading is good.
  GateAnswer answer() const;
  // The check that has not been read since then, if there is one. It is read now, whatever its interval.
  std::optional<Wait> awaitReadingsSince(Instant since);

 private:
  struct Watched {
    const Check* check = nullptr;
    // Under the mutex.
    Instant dueAt;
    std::vector<std::pair<Instant, CheckReading>> fresh;  // with the time at which each was asked for
    // The run's own.
    std::optional<CheckReading> last;
    Instant lastAskedAt;
    Instant lastAnsweredAt;
    std::optional<Instant> hurriedFor;
    int badInARow = 0;
    bool hasPassed = false;  // in this rollout
    std::string shownOutput;
  };

  void readIfDue(Watched& watched);
  bool isSilenced(const Watched& watched, const CheckReading& reading) const;
  void note(Watched& watched, Instant askedAt, const CheckReading& reading);

  Clock& clock_;
  Cluster& cluster_;
  Duration patience_;
  std::string poolName_;
  bool podsMove_ = false;
  std::mutex mutex_;
  std::vector<Watched> watched_;
  std::string failure_;  // stays, even if a good reading follows
  Cancellation stop_;
  std::vector<std::unique_ptr<Ticker>> tickers_;
};

}  // namespace snp
