#include "plugin/rpc.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

namespace snp {
namespace {

constexpr int largestMessage = 400 << 20;  // as the engine's

grpc::ByteBuffer bufferOf(const std::string& bytes) {
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

std::string bytesOf(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  return buffer.DumpToSingleSlice(&slice).ok() ? std::string(slice.begin(), slice.end()) : "";
}

std::shared_ptr<grpc::ServerCredentials> credentialsOf(const std::optional<MutualTls>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls->clientCertificate;
  options.pem_key_cert_pairs.push_back({tls->key, tls->certificate});
  return grpc::SslServerCredentials(options);
}

// The calls whose handlers run.
class RunningCalls {
 public:
  void enter(Cancellation& call) {
    const std::lock_guard lock(mutex_);
    if (cancelling_) call.request();
    calls_.insert(&call);
  }

  void leave(Cancellation& call) {
    const std::lock_guard lock(mutex_);
    calls_.erase(&call);
    changed_.notify_all();
  }

  void hangUp(Cancellation& call) {
    const std::lock_guard lock(mutex_);
    call.request();
    if (calls_.contains(&call)) abandoned_ = true;
  }

  void setCancelling(bool cancelling) {
    const std::lock_guard lock(mutex_);
    cancelling_ = cancelling;
    if (!cancelling) return;
    for (Cancellation* call : calls_) call->request();
  }

  void waitForNone() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return calls_.empty(); });
  }

  bool abandoned() const { return abandoned_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::set<Cancellation*> calls_;
  bool cancelling_ = false;
  std::atomic<bool> abandoned_ = false;
};

// One call. It deletes itself once gRPC is done with it, which is never before Finish.
class Exchange final : public grpc::ServerGenericBidiReactor {
 public:
  Exchange(std::string method, const RpcServer::Handler& handler, RunningCalls& running)
      : method_(std::move(method)), handler_(handler), running_(running) {
    StartRead(&request_);
  }

  void OnReadDone(bool ok) override {
    if (!ok) {
      Finish({grpc::StatusCode::INVALID_ARGUMENT, "The call has no request"});
      return;
    }
    running_.enter(cancellation_);
    try {
      std::thread([this] { answer(); }).detach();
    } catch (const std::system_error& error) {
      running_.leave(cancellation_);
      Finish({grpc::StatusCode::RESOURCE_EXHAUSTED, error.what()});
    }
  }

  void OnCancel() override { running_.hangUp(cancellation_); }
  void OnDone() override { delete this; }

 private:
  void answer() {
    const RpcReply reply = handler_(method_, bytesOf(request_), cancellation_);
    running_.leave(cancellation_);
    if (reply.code != RpcCode::ok) {
      Finish({static_cast<grpc::StatusCode>(reply.code), reply.message, reply.bytes});
      return;
    }
    response_ = bufferOf(reply.bytes);
    StartWriteAndFinish(&response_, {}, grpc::Status::OK);
  }

  std::string method_;
  const RpcServer::Handler& handler_;
  RunningCalls& running_;
  Cancellation cancellation_;
  grpc::ByteBuffer request_;
  grpc::ByteBuffer response_;
};

class Server final : public RpcServer, private grpc::CallbackGenericService {
 public:
  Server(RpcServer::Handler handler, const std::optional<MutualTls>& tls) : handler_(std::move(handler)) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", credentialsOf(tls), &port_);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(largestMessage);
    builder.RegisterCallbackGenericService(this);
    server_ = builder.BuildAndStart();
  }

  ~Server() override {
    if (!server_) return;
    running_.setCancelling(true);
    running_.waitForNone();
    // The last answers get a moment to leave.
    server_->Shutdown(std::chrono::system_clock::now() + 200ms);
  }

  int port() const override { return server_ ? port_ : 0; }
  void cancelCalls() override { running_.setCancelling(true); }
  void resume() override { running_.setCancelling(false); }
  bool abandoned() const override { return running_.abandoned(); }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* context) override {
    return new Exchange(context->method(), handler_, running_);
  }

  RpcServer::Handler handler_;
  RunningCalls running_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

class Client final : public RpcClient {
 public:
  explicit Client(const std::shared_ptr<grpc::Channel>& channel) : stub_(channel) {}

  RpcReply call(const std::string& method, const std::string& request, Duration patience) override {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + patience);
    grpc::CompletionQueue queue;
    grpc::ByteBuffer response;
    grpc::Status status;
    const auto reader = stub_.PrepareUnaryCall(&context, method, bufferOf(request), &queue);
    reader->StartCall();
    reader->Finish(&response, &status, &status);
    void* tag = nullptr;
    bool ok = false;
    queue.Next(&tag, &ok);
    queue.Shutdown();
    while (queue.Next(&tag, &ok)) {
    }
    if (status.ok()) return {RpcCode::ok, bytesOf(response)};
    return {static_cast<RpcCode>(status.error_code()), status.error_details(), status.error_message()};
  }

 private:
  grpc::GenericStub stub_;
};

}  // namespace

Result<std::unique_ptr<RpcServer>> RpcServer::start(Handler handler, const std::optional<MutualTls>& tls) {
  std::unique_ptr<RpcServer> server = std::make_unique<Server>(std::move(handler), tls);
  if (server->port() == 0) return fail(ErrorKind::unavailable, "Cannot listen on 127.0.0.1");
  return server;
}

std::unique_ptr<RpcClient> RpcClient::to(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);  // the engine is on this machine
  return std::make_unique<Client>(
      grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
}

}  // namespace snp
