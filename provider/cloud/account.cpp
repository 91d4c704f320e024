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
  return areOtherAccounts(fingerprint(), recorded);
}

bool areOtherAccounts(const std::string& first, const std::string& second) {
  return first.starts_with(accountPrefix) && second.starts_with(accountPrefix) && first != second;
}

bool Caller::trustsNotFound(const std::string& recorded) const {
  if (knownToDifferFrom(recorded)) return false;
  return configured || recorded == fingerprint() || recorded == fingerprintOfKey(keyId);
}

}  // namespace snp
