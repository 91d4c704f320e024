#pragma once

#include <string>

#include "cloud/rest/token.h"

namespace snp::gke {

// The provider config. Each may be empty.
struct Settings {
  Secret credentials;  // a file's contents, or its path
  std::string impersonated;
};

// Looks where Terraform's provider does, and then asks gcloud before the metadata server.
Result<rest::Token> findToken(const rest::TokenClient& client, const Settings& settings);

// Of one of Google's APIs, unless the variable names another.
Result<std::string> endpointOf(const char* variable, const std::string& usual);

}  // namespace snp::gke
