#pragma once

#include <string>

#include "cloud/rest/token.h"

namespace snp::aks {

// The provider config. Each may be empty.
struct Settings {
  std::string tenantId;
  std::string clientId;
  Secret clientSecret;
};

// One of Azure's clouds.
struct Endpoints {
  std::string resourceManager;
  std::string authority;
};

Result<Endpoints> findEndpoints(const rest::TokenClient& client);

struct Login {
  rest::TokenClient client;
  Settings settings;
  std::string authority;
  std::string subscription;

  // For that application: the resource manager's URL, or an id.
  Result<rest::Token> tokenFor(const std::string& resource) const;
};

}  // namespace snp::aks
