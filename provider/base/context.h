#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/front_end.h"
#include "base/write_guard.h"

namespace snp {

// Where a run tells the user what it does. May be called from any thread.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // The passing one-line state, which the next call replaces.
  virtual void status(const std::string& line) = 0;
  // Lasting lines.
  virtual void info(const std::string& text) = 0;
  virtual void warn(const std::string& text) = 0;

  virtual FrontEnd frontEnd() const { return FrontEnd::pulumi; }
};

// What every part of one engine call or command shares. The references outlive all that holds a copy.
struct Context {
  Clock& clock;
  const Cancellation& cancellation;
  Reporter& reporter;
  // The engine's limit on the whole call.
  std::optional<Instant> deadline;
  // A preview or a Diff: network calls give up within seconds.
  bool impatient = false;
  // Copies share it, so it also binds the clients that were made before the Lease was taken.
  std::shared_ptr<WriteGuard> writeGuard = std::make_shared<WriteGuard>();
};

}  // namespace snp
