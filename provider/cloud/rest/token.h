#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "net/http.h"
#include "net/json.h"
#include "net/url.h"

namespace snp::rest {

struct Token {
  Secret value;
  std::optional<WallTime> expiry;
  std::string source;  // for messages: "`az login`"
};

// Talks to the services that hand out tokens. No error is `notFound`.
class TokenClient {
 public:
  TokenClient(std::shared_ptr<HttpTransport> transport, const Context& context)
      : transport_(std::move(transport)), context_(context) {}

  // The body of a 2xx reply. A request that skips the proxy is for this machine's own link, and may be plain
  // http.
  Result<std::string> fetch(const HttpRequest& request, const std::string& source) const;
  // Reads an OAuth 2 reply.
  Result<Token> ask(const HttpRequest& request, const std::string& source) const;
  Result<Token> exchange(const std::string& url, const Query& form, const std::string& source,
                         HttpHeaders headers = {}) const;
  // Tries once and briefly, since most machines have no metadata service.
  Result<Token> probe(HttpRequest request, const std::string& source) const;

  WallTime now() const { return context_.clock.wallNow(); }

 private:
  Result<Token> tokenIn(const std::string& body, const std::string& source) const;

  std::shared_ptr<HttpTransport> transport_;
  Context context_;
};

struct Variable {
  std::string name;
  std::string value;  // trimmed

  bool isSet() const { return !value.empty(); }
};

// The first of these that is set.
Variable firstVariable(const std::vector<const char*>& names);
// The contents of a file that holds one token.
Result<Secret> readTokenFile(const std::string& path, const std::string& source);
// With no slash at the end. It must be https, or on loopback.
Result<std::string> baseUrlOf(const std::string& url, const std::string& source);

}  // namespace snp::rest
