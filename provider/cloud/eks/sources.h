#pragma once

#include <string>
#include <vector>

#include "cloud/eks/wire.h"

// The places that hand out short-lived AWS credentials. No error is `notFound`.
namespace snp::eks {

struct Role {
  std::string arn;
  std::string sessionName;  // empty: ours
  std::string externalId;
  std::string durationSeconds;
};

Result<Credentials> assumeRole(const Wire& wire, const Role& role, const Credentials& base);
Result<Credentials> assumeWithWebIdentity(const Wire& wire, const Role& role, const std::string& tokenFile);
// Runs a program that prints what a `credential_process` does.
Result<Credentials> fromProcess(const std::vector<std::string>& argv, const std::string& source);

bool inContainer();
Result<Credentials> fromContainer(const Wire& wire);
// Sends nothing if AWS_EC2_METADATA_DISABLED is true.
Result<Credentials> fromInstanceMetadata(const Wire& wire);

}  // namespace snp::eks
