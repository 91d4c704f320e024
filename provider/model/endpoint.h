#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/secret.h"

namespace snp {

// A Service's port, which the API server's proxy reaches.
struct ServiceAddress {
  std::string ns;
  std::string target;  // "name:port" or "https:name:port", as the proxy spells it
  std::string path;    // empty, or from its first slash

  // Reads "<namespace>/<name>:<port>", with any path after it.
  static std::optional<ServiceAddress> parse(std::string_view text);
};

// Where a check or a hook sends its request: to a URL, or else to a Service.
struct Endpoint {
  Secret url;
  std::optional<ServiceAddress> service;
  std::map<std::string, Secret> headers;
  std::optional<int> status;  // that means success; none: any 2xx

  bool accepts(int found) const { return status ? found == *status : found >= 200 && found < 300; }
};

}  // namespace snp
