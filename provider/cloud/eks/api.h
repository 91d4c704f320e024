#pragma once

#include <functional>

#include "cloud/eks/wire.h"
#include "cloud/renewable.h"
#include "net/json.h"

namespace snp::eks {

// Signed calls with credentials that it keeps fresh. Every request must be safe to repeat: writes carry a
// token, or set a value. `notFound` is only ever the service's own word, and `conflict` means "in use".
// Safe to call from several threads.
class Api {
 public:
  using CredentialSource = std::function<Result<Credentials>(const Wire&)>;

  Api(Wire wire, CredentialSource source)
      : wire_(std::move(wire)),
        credentials_(wire_.context().clock, [this, source = std::move(source)] { return source(wire_); }) {}

  // A JSON object.
  Result<Json> ask(const Request& request);
  Result<pugi::xml_document> askXml(const Request& request);
  Result<Credentials> credentials() { return credentials_.get(); }
  const Wire& wire() const { return wire_; }

 private:
  Result<HttpResponse> send(const Request& request);

  Wire wire_;
  Renewable<Credentials> credentials_;
};

}  // namespace snp::eks
