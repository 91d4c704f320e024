#pragma once

#include <string>

namespace snp {

// Whose credentials a run uses. A cloud answers "not found" for another account's cluster too.
struct Caller {
  std::string accountId;  // empty: the cloud does not tell
  std::string keyId;
  bool configured = false;  // given in the provider config, not found in the surroundings

  // For the state: the account, or else a hash of the key's id.
  std::string fingerprint() const;
  // Whether "not found" means gone, for a resource that was last written with that fingerprint.
  bool trustsNotFound(const std::string& recorded) const;
  bool knownToDifferFrom(const std::string& recorded) const;
};

// Whether these two fingerprints name accounts, and not the same one.
bool areOtherAccounts(const std::string& first, const std::string& second);

}  // namespace snp
