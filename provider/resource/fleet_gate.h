#pragma once

#include <string>

#include "resource/resource.h"

namespace snp {

// Stands before a cluster: a change of its version or triggers must pass the fleet's rules.
class FleetGate final : public Resource {
 public:
  std::string token() const override;
  std::vector<std::string> sourcesOf(const std::string& /*stateKey*/) const override { return {}; }

  Checked check(const EngineCall& call, const Json& inputs) override;
  Result<Diff> diff(const EngineCall& call, const Stored& stored, const Json& inputs) override;
  Result<Json> preview(const EngineCall& call, const std::optional<Stored>& stored,
                       const Json& inputs) override;
  Outcome create(const EngineCall& call, const Json& inputs) override;
  Result<std::optional<Reading>> read(const EngineCall& call, const Stored& stored) override;
  Outcome update(const EngineCall& call, const Stored& stored, const Json& inputs) override;
  Result<> remove(const EngineCall& /*call*/, const Stored& /*stored*/) override { return {}; }
};

class GetDrift final : public Function {
 public:
  std::string token() const override;
  Result<Json> invoke(const EngineCall& call, const Json& arguments) override;
};

}  // namespace snp
