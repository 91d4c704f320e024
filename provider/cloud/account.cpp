#include "cloud/account.h"

#include "base/crypto.h"

namespace snp {
namespace {

constexpr const char* accountPrefix = "account:";

std::string fingerprintOfKey(const std::string& keyId) {
  return "key:" + shortHash(keyId);
}

}  // namespace

std::string Caller::fingerprint() const {
  return accountId.empty() ? fingerprintOfKey(keyId) : accountPrefix + accountId;
}

bool Caller::knownToDifferFrom(const std::string& recorded) const {
  return !accountId.empty() && recorded.starts_with(accountPrefix) && recorded != fingerprint();
}

bool Caller::trustsNotFound(const std::string& recorded) const {
  if (knownToDifferFrom(recorded)) return false;
  return configured || recorded == fingerprint() || recorded == fingerprintOfKey(keyId);
}

}  // namespace snp
