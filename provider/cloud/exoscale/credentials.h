#pragma once

#include <string>

#include "base/result.h"
#include "base/secret.h"

namespace snp::exoscale {

// The provider config. Each may be empty.
struct Settings {
  std::string key;
  Secret secret;
  std::string account;  // a name in exoscale.toml
  std::string endpoint;
};

struct Credentials {
  std::string key;
  Secret secret;
  std::string source;       // for messages
  bool configured = false;  // the key is the provider config's
  std::string endpoint;     // empty: the zone's own
};

// From the provider config, the variables or exoscale.toml, in that order.
Result<Credentials> findCredentials(const Settings& settings);

// The API's URL with its version, and no slash at the end.
Result<std::string> baseUrlOf(const std::string& endpoint, const std::string& zone);

}  // namespace snp::exoscale
