#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tl/expected.hpp>

#include "base/clock.h"
#include "base/result.h"
#include "base/secret.h"

namespace snp {

using HttpHeaders = std::map<std::string, std::string, std::less<>>;

// After decompression. The body of a reply that is not 2xx is cut at the second.
inline constexpr size_t maxReplyBytes = size_t{256} << 20U;
inline constexpr size_t maxErrorBytes = size_t{1} << 20U;

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  HttpHeaders headers;
  std::string body;
  Duration timeout = 70s;      // the whole exchange, a stream's too
  bool hasSecretPath = false;  // as a webhook's may be. The debug log then shows only the host.
  bool skipsProxy = false;     // for an agent on this machine's own link, which no proxy can reach
};

struct HttpResponse {
  int status = 0;
  HttpHeaders headers;  // names in lower case
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
};

// No whole reply came.
struct HttpFailure {
  enum class Kind {
    passing,    // refused, reset or timed out: another try may work
    permanent,  // an untrusted certificate, a bad URL or header, an oversized reply
    stopped,    // the caller ended the stream
    withheld,   // a write that the WriteGuard did not let out
    stale,      // a write that rests on too old a view
  };

  Kind kind = Kind::passing;
  bool maybeReceived = true;  // false: the server cannot have seen the request
  std::string message;
};

using HttpOutcome = tl::expected<HttpResponse, HttpFailure>;

// Takes the next piece of a body, cut anywhere. Returning false stops the stream.
using ChunkSink = std::function<bool(std::string_view)>;

// One try of a request, with no redirect and no retry. Safe to call from several threads.
class HttpTransport {
 public:
  virtual ~HttpTransport() = default;

  virtual HttpOutcome send(const HttpRequest& request) = 0;
  // A 2xx reply's body goes to `sink` as it comes; any other's is in the response. Blocks until the server
  // ends the reply, or within 20 ms of `stop`.
  virtual HttpOutcome stream(const HttpRequest& request, const ChunkSink& sink, const Cancellation& stop) = 0;
  // Later requests present this certificate (PEM), on new connections.
  virtual void setClientCertificate(std::string certificate, Secret key) = 0;
};

struct HttpOptions {
  std::string caCertificates;  // PEM; empty: the system's
  std::string clientCertificate;
  Secret clientKey;
  bool insecure = false;
  std::string tlsServerName;  // sent and verified in place of the URL's host
  std::string proxyUrl;       // empty: by HTTPS_PROXY, HTTP_PROXY and NO_PROXY, but never for loopback
  Duration connectTimeout = 15s;
};

std::unique_ptr<HttpTransport> makeCurlTransport(HttpOptions options);

}  // namespace snp
