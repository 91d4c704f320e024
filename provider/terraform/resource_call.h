#pragma once

#include <string>
#include <vector>

#include "resource/resource.h"
#include "terraform/diagnostics.h"
#include "terraform/state.h"

namespace snp::terraform {

struct Plan {
  Json planned;
  std::vector<Path> replace;
  std::string note;  // for the apply
};

// One of Terraform's calls for one resource. Values are in Terraform's form, and a null state is no resource.
class ResourceCall {
 public:
  // `configured`: the provider's config is known, so that the cloud may be asked.
  ResourceCall(const Type& type, Resource& resource, EngineCall call, bool configured,
               Diagnostics& diagnostics);

  // Whether the configuration is valid.
  bool validate(const Json& config);
  Result<Json> import(const std::string& id);
  Result<Json> read(const Json& prior);
  // `refreshed`: this process has read the resource, as it never has when it plans again during the apply.
  Result<Plan> plan(const Json& prior, const Json& config, bool refreshed);
  // The state to store, also after a failure.
  Json apply(const Json& prior, const Json& planned, const std::string& note);

 private:
  Result<Plan> planCreate(const Json& config);
  Result<Plan> planUpdate(const State& prior, const Json& config, bool refreshed);
  Result<Diff> diff(const State& prior, const Json& inputs);
  Json create(const Json& planned);
  Json update(const State& prior, const Json& planned);
  Result<> remove(const State& prior, const std::string& note);
  bool successorTakesOver(const State& prior, const Json& successor);
  // The planned state, with its unknowns settled.
  Json fulfilled(const Json& planned, const Stored& stored) const;
  // With the inputs' defaults, and all else unknown.
  Json opened(const Json& config) const;
  void identify(JsonView value);
  std::string title() const;

  const Type& type_;
  const Attribute& root_;
  Resource& resource_;
  EngineCall call_;
  bool configured_;
  Diagnostics& diagnostics_;
};

}  // namespace snp::terraform
