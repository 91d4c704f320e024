#pragma once

#include <string>

#include "base/result.h"
#include "base/secret.h"

namespace snp::scaleway {

// The provider config. Each may be empty.
struct Settings {
  Secret secretKey;
  std::string profile;
};

struct Credentials {
  Secret secretKey;
  std::string source;  // for messages
  std::string endpoint;
};

// From the provider config, the variables or the `scw` command's file, in that order.
Result<Credentials> findCredentials(const Settings& settings);

}  // namespace snp::scaleway
