#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cloud/renewable.h"
#include "cloud/rest/token.h"

// What the clouds have in common whose APIs take a token, and speak JSON.
namespace snp::rest {

struct Request {
  std::string name;  // for messages: "read the cluster"
  std::string url;
  std::string method = "GET";
  std::string body;
  HttpHeaders headers;
};

// How one cloud speaks.
struct Dialect {
  std::string cloud;  // "Azure"
  // What a 4xx reply means, by its status and body. `conflict`: busy or throttled, so try again later.
  // None: it is not in this cloud's form.
  std::optional<ErrorKind> (*kindOf)(int status, JsonView body) = nullptr;
  std::string tokenHeader = "Authorization";
  std::string tokenPrefix = "Bearer ";
};

// What came of one try of a write.
struct WriteAnswer {
  enum class Kind {
    taken,
    turnedAway,  // not applied; worth sending again later
    unclear,     // it may have been applied, or may yet be
  };

  Kind kind = Kind::taken;
  HttpResponse response;
  std::string reason;  // unless taken
};

// Safe to call from several threads.
class Api {
 public:
  Api(std::shared_ptr<HttpTransport> transport, Dialect dialect, Renewable<Token>::Source source,
      const Context& context)
      : transport_(std::move(transport)),
        dialect_(std::move(dialect)),
        context_(context),
        token_(context.clock, std::move(source)) {}

  // For a request that changes nothing. Gives a JSON object. `notFound` is only ever the cloud's own word.
  Result<Json> ask(const Request& request);
  // For a check that the write itself makes again. Null if it is forbidden, or has no answer.
  Result<Json> askIfAble(const Request& request);
  // Sends it once, since what it says may be out of date by a second try. An error is final.
  Result<WriteAnswer> write(const Request& request);

  Result<Token> token() { return token_.get(); }
  // The error for a 2xx that does not hold what it must.
  Error unexpectedReply(const Request& request) const;
  const std::string& cloud() const { return dialect_.cloud; }
  const Context& context() const { return context_; }

 private:
  enum class Effect { reads, writes };

  // `last` is left with the outcome of the last try.
  Result<HttpResponse> send(const Request& request, Effect effect, HttpOutcome& last);
  std::optional<ErrorKind> kindOf(const HttpResponse& response) const;
  Error errorOf(const Request& request, const HttpResponse& response);

  std::shared_ptr<HttpTransport> transport_;
  Dialect dialect_;
  Context context_;
  Renewable<Token> token_;
};

}  // namespace snp::rest
