#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "cloud/exoscale/credentials.h"
#include "cloud/polling.h"
#include "net/json.h"
#include "net/retry.h"
#include "net/url.h"

namespace snp::exoscale {

struct Request {
  std::string name;  // for messages: "read the cluster"
  std::string path;  // escaped, from after "/v2"
  std::string method = "GET";
  std::string body;
  Query query;
  bool singleTry = false;  // of a write: a try that had no effect ends as `busy`
};

// The Authorization header. `basePath` is the endpoint's own path.
std::string authorization(const Credentials& credentials, const std::string& basePath, const Request& request,
                          WallTime expires);

// How a write ended.
struct WriteOutcome {
  enum class Kind {
    done,
    busy,     // not applied; worth sending again later
    refused,  // not applied
    lost,     // it may have been applied, or may yet be
    failed,   // final
  };

  Kind kind = Kind::done;
  Error error{};          // unless done; never `notFound`
  std::string reference;  // the id of what it made or changed
};

// Signed calls to one zone. Safe to call from several threads.
class Api {
 public:
  using CredentialSource = std::function<Result<Credentials>()>;

  // `renew` is asked when the API rejects the key.
  Api(std::unique_ptr<HttpTransport> transport, std::string baseUrl, Credentials credentials,
      CredentialSource renew, const Context& context);

  // For a request that is safe to repeat. Gives a JSON object; `notFound` is a 404 in the API's own form.
  Result<Json> ask(const Request& request);
  // The array under `key`. A reply without it is an error, and never `notFound`.
  Result<Json> list(const Request& request, const std::string& key);
  // Sends a write at most once, and waits for its operation.
  WriteOutcome write(const Request& request);

  // The error for a 200 that does not hold what it must.
  Error unexpectedReply(const Request& request) const;
  Credentials credentials() const;
  const Context& context() const { return context_; }

 private:
  enum class Effect { reads, writes };

  HttpOutcome sendOnce(const Request& request, Effect effect, const Credentials& credentials,
                       Duration timeout);
  HttpOutcome sendWithFreshKey(const Request& request, Effect effect, Duration timeout);
  Result<Json> read(const Request& request, const HttpResponse& response) const;
  WriteOutcome await(const Request& request, Json operation);

  std::unique_ptr<HttpTransport> transport_;
  std::string baseUrl_;
  std::string basePath_;
  CredentialSource renew_;
  Context context_;
  mutable std::mutex mutex_;
  Credentials credentials_;
};

// For one operation, or for a pool to come free.
inline constexpr Polling polling{30min, 3s};

}  // namespace snp::exoscale
