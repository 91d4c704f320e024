#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "resource/resource.h"

namespace snp {

// The config, and the resources and functions by token. Add them all before serving.
class Provider {
 public:
  void add(std::unique_ptr<Resource> resource);
  void add(std::unique_ptr<Function> function);
  Result<Resource*> resource(const std::string& token) const;
  Result<Function*> function(const std::string& token) const;

  // Until this is called, the config is empty.
  Result<> configure(const Json& config);
  EngineCall call(const Context& context, std::string address, std::string logicalName) const;

 private:
  std::map<std::string, std::unique_ptr<Resource>> resources_;
  std::map<std::string, std::unique_ptr<Function>> functions_;
  mutable std::mutex mutex_;
  Json config_ = Json::object();
};

// With every resource and function of the schema, on the real clouds.
std::unique_ptr<Provider> makeProvider();

}  // namespace snp
