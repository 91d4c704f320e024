#pragma once

#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "base/result.h"

namespace snp {

// What must hold for a call to change anything, such as holding the Lease. Clients ask it right before each
// try of a write, so no retry slips past it. Safe to use from several threads.
class WriteGuard {
 public:
  using Check = std::function<Result<>()>;

  // Keeps a check in force until it is destroyed. Another thread may still be running the check then.
  class Requirement {
   public:
    Requirement(WriteGuard& guard, Check check);
    Requirement(const Requirement&) = delete;
    Requirement& operator=(const Requirement&) = delete;
    ~Requirement();

   private:
    WriteGuard& guard_;
    std::list<Check>::iterator check_;
  };

  // Runs the checks, oldest first. A check may block, but must not write through this guard.
  Result<> confirm() const;
  void refuseFromNowOn(Error reason);

 private:
  mutable std::mutex mutex_;
  std::list<Check> checks_;
  std::optional<Error> refusal_;
};

}  // namespace snp
