#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "plugin/rpc.h"

namespace snp {
class Provider;
}

namespace snp::pulumi {

// Pulumi's ResourceProvider service. Calls may come from many threads.
class Service {
 public:
  struct Hooks {
    std::function<std::unique_ptr<RpcClient>(const std::string& address)> connectEngine;
    std::function<void()> onCancel;
    // Another run has come to this long-lived plugin.
    std::function<void()> onAttach;
  };

  // The address may be empty, until the engine gives it.
  Service(std::unique_ptr<Provider> provider, Clock& clock, Hooks hooks, std::string engineAddress);
  ~Service();

  // Never throws.
  RpcReply handle(const std::string& method, const std::string& request, const Cancellation& cancellation);

 private:
  RpcReply dispatch(const std::string& name, const std::string& bytes, const Cancellation& cancellation);
  template <class Request>
  RpcReply forResource(const Request& request, const Cancellation& cancellation);
  void setEngineAddress(const std::string& address);
  std::shared_ptr<RpcClient> engine();

  std::unique_ptr<Provider> provider_;
  Clock& clock_;
  Hooks hooks_;
  std::atomic<bool> sendsOldInputs_ = false;
  std::mutex mutex_;
  std::string engineAddress_;
  std::shared_ptr<RpcClient> engine_;
};

}  // namespace snp::pulumi
