#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "cloud/cloud.h"
#include "net/json_view.h"

namespace snp {

struct InputProblem {
  std::string path;  // from the resource's root: "exoscale.diskSize", "taints[0].value"
  std::string reason;
};

struct InputRules {
  void require(bool holds, std::string path, std::string reason) {
    if (!holds) problems.push_back({std::move(path), std::move(reason)});
  }

  std::vector<InputProblem> problems;
};

// A cloud block's values, by what a change to them means. Those that name the cluster, or that only say
// how to reach it, are in none of these.
struct BlockFields {
  Fields fields;
  Fields openFields;
  Fields liveFields;
};

struct ImportTarget {
  std::string poolId;
  Labels location;  // the block's fields that name the cluster
};

// What the resource needs to know of one kind of cloud. Only connect() gives access to the network.
// A block has passed the schema, and has its defaults filled in. Unknown values are left out of it.
class Backend {
 public:
  virtual ~Backend() = default;

  // The input that holds its block, such as "exoscale".
  virtual std::string key() const = 0;
  // The block's fields that name the cluster. A change of one replaces the resource.
  virtual std::vector<std::string> locationKeys() const = 0;
  virtual BlockFields fieldsOf(JsonView block) const = 0;
  // More live fields, for a cloud that keeps an autoscaler's bounds on the pool.
  virtual Fields boundsFields(int /*size*/, std::optional<int> /*maxSize*/) const { return {}; }
  // What the schema cannot say: this cloud's rules for names, labels, taints and the block.
  virtual std::vector<InputProblem> validate(JsonView block, const PoolSpec& spec) const = 0;
  // None if the id is not in this cloud's form.
  virtual std::optional<ImportTarget> parseImportId(const std::string& id) const = 0;

  // The keys of the provider's config that a fleet's stage may set for itself.
  virtual std::vector<std::string> credentialKeys() const { return {}; }
  // What is wrong with those that a stage gives, if anything.
  virtual std::optional<std::string> credentialsProblem(JsonView /*stage*/) const { return std::nullopt; }
  // From then on, no message shows the stage's secrets.
  virtual void hideSecrets(JsonView /*stage*/) const {}

  // The block may hold no more than its location. `account` is what Cloud::account() said when the
  // resource was last written, or empty.
  virtual Result<std::unique_ptr<Cloud>> connect(JsonView block, JsonView providerConfig,
                                                 const std::string& account,
                                                 const Context& context) const = 0;
};

const std::vector<const Backend*>& backends();

}  // namespace snp
