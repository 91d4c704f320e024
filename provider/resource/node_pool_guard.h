#pragma once

#include <functional>
#include <string>

#include "kube/connect.h"
#include "resource/resource.h"

namespace snp {

inline constexpr const char* guardToken = "safenodepool:index:NodePoolGuard";

// Protects a native pool of any cloud. Its selector holds that pool's id, so the engine updates it between
// creating the new pool and deleting the old one. Its id is a lineage.
class NodePoolGuard final : public Resource {
 public:
  using Connect = std::function<decltype(connectCluster)>;

  explicit NodePoolGuard(Connect connect) : connect_(std::move(connect)) {}

  std::string token() const override { return guardToken; }
  std::vector<std::string> sourcesOf(const std::string& stateKey) const override;

  Checked check(const EngineCall& call, const Json& inputs) override;
  Result<Diff> diff(const EngineCall& call, const Stored& stored, const Json& inputs) override;
  Result<Json> preview(const EngineCall& call, const std::optional<Stored>& stored,
                       const Json& inputs) override;
  Outcome create(const EngineCall& call, const Json& inputs) override;
  Result<std::optional<Reading>> read(const EngineCall& call, const Stored& stored) override;
  Outcome update(const EngineCall& call, const Stored& stored, const Json& inputs) override;
  Result<> remove(const EngineCall& call, const Stored& stored) override;

 private:
  Result<std::unique_ptr<Cluster>> connect(JsonView inputs, const Context& context) const;

  Connect connect_;
};

}  // namespace snp
