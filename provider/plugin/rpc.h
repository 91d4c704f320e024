#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/result.h"

// Unary gRPC calls as plain bytes. Only rpc.cpp sees gRPC's headers.
namespace snp {

enum class RpcCode { ok = 0, unknown = 2, invalidArgument = 3, unimplemented = 12, internal = 13 };

struct RpcReply {
  RpcCode code = RpcCode::ok;
  std::string bytes;    // the response, or with a failure its google.rpc.Status, if any
  std::string message;  // of a failure
};

// All in PEM. Only a client that holds the key of `clientCertificate` gets in.
struct MutualTls {
  std::string key;
  std::string certificate;
  std::string clientCertificate;
};

// Serves on a free loopback port. Each call has a thread of its own.
class RpcServer {
 public:
  // `method` is "/package.Service/Method". It must not throw.
  using Handler = std::function<RpcReply(const std::string& method, const std::string& request,
                                         const Cancellation& cancellation)>;

  static Result<std::unique_ptr<RpcServer>> start(Handler handler, const std::optional<MutualTls>& tls = {});
  // Cancels the running calls, and waits for them.
  virtual ~RpcServer() = default;

  virtual int port() const = 0;
  // Asks the running calls to stop, and each later one too until resume(). They still get to answer.
  virtual void cancelCalls() = 0;
  virtual void resume() = 0;
  // Whether the client has hung up on a running call.
  virtual bool abandoned() const = 0;
};

class RpcClient {
 public:
  // Connects on the first call.
  static std::unique_ptr<RpcClient> to(const std::string& address);
  virtual ~RpcClient() = default;

  virtual RpcReply call(const std::string& method, const std::string& request, Duration patience) = 0;
};

}  // namespace snp
