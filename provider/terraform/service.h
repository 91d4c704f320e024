#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "plugin/rpc.h"

namespace snp {
class Provider;
}

namespace snp::terraform {

// Terraform's Provider service, and the plugin's controller. Calls may come from many threads.
class Service {
 public:
  struct Hooks {
    std::function<void()> onStop;      // the first Ctrl-C
    std::function<void()> onShutdown;  // Terraform is done with this process
  };

  Service(std::unique_ptr<Provider> provider, const nlohmann::json& schema, Clock& clock, Hooks hooks);
  ~Service();

  // Never throws.
  RpcReply handle(const std::string& method, const std::string& request, const Cancellation& cancellation);

 private:
  struct Shared;
  class Exchange;

  RpcReply dispatch(const std::string& method, const std::string& bytes, const Cancellation& cancellation);

  std::unique_ptr<Shared> shared_;
  Hooks hooks_;
};

}  // namespace snp::terraform
