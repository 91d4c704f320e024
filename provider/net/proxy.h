#pragma once

#include <string>

#include "net/url.h"

namespace snp {

// The proxy for a URL, or nothing for a direct connection. The rules are kubectl's, not libcurl's, which
// proxies loopback, ignores HTTP_PROXY, and would match NO_PROXY against a tls-server-name.
std::string proxyFor(const Url& url, const std::string& configured);

}  // namespace snp
