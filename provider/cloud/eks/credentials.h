#pragma once

#include <string>

#include "cloud/eks/wire.h"

namespace snp::eks {

// The provider config.
struct Settings {
  std::string profile;
  std::string roleArn;
};

// Looks where the AWS CLI does, in its order. No error is `notFound`.
Result<Credentials> findCredentials(const Wire& wire, const Settings& settings);

// The certificates that AWS's endpoints are checked against. Empty for the system's.
Result<std::string> findCaBundle(const Settings& settings);

}  // namespace snp::eks
