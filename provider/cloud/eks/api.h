#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "cloud/eks/wire.h"
#include "net/json.h"

namespace snp::eks {

// Signed calls with credentials that it keeps fresh. Every request must be safe to repeat: writes carry a
// token, or set a value. `notFound` is only ever the service's own word, and `conflict` means "in use".
// Safe to call from several threads.
class Api {
 public:
  using CredentialSource = std::function<Result<Credentials>(const Wire&)>;

  Api(Wire wire, CredentialSource source) : wire_(std::move(wire)), source_(std::move(source)) {}

  // A JSON object.
  Result<Json> ask(const Request& request);
  Result<pugi::xml_document> askXml(const Request& request);
  Result<Credentials> credentials();
  const Wire& wire() const { return wire_; }

 private:
  Result<HttpResponse> send(const Request& request);

  Wire wire_;
  CredentialSource source_;
  std::mutex mutex_;
  std::optional<Credentials> credentials_;
  std::optional<WallTime> renewAt_;
};

}  // namespace snp::eks
