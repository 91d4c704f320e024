#include "base/write_guard.h"

namespace snp {

WriteGuard::Requirement::Requirement(WriteGuard& guard, Check check) : guard_(guard) {
  const std::unique_lock lock(guard_.mutex_);
  check_ = guard_.checks_.insert(guard_.checks_.end(), std::move(check));
}

WriteGuard::Requirement::~Requirement() {
  const std::unique_lock lock(guard_.mutex_);
  guard_.checks_.erase(check_);
}

Result<> WriteGuard::confirm() const {
  std::unique_lock lock(mutex_);
  if (refusal_) return fail(*refusal_);
  const std::list<Check> checks = checks_;
  lock.unlock();
  for (const Check& check : checks) SNP_TRY(check());
  return {};
}

void WriteGuard::refuseFromNowOn(Error reason) {
  const std::unique_lock lock(mutex_);
  refusal_ = std::move(reason);
}

}  // namespace snp
