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

  // A kubelet must be able to give them to itself, and the cloud keeps its domain for its own.
  void checkLabels(const Labels& labels, std::string_view cloudDomain);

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
  // Their values, in one spelling for each cluster.
  virtual Labels locationOf(JsonView block) const;
  // Under which the cloud labels each node, such as "exoscale.net".
  virtual std::vector<std::string> labelDomains() const { return {}; }
  // The node label that holds the pool's id, if the cloud sets one.
  virtual std::string poolIdLabel() const { return ""; }
  // As CloudAbilities::editsPools, for a preview that cannot connect yet.
  virtual bool editsPools() const { return false; }
  virtual BlockFields fieldsOf(JsonView block) const = 0;
  // More live fields, for the autoscaler's bounds.
  virtual Fields boundsFields(int size, std::optional<int> maxSize) const;
  // What the schema cannot say: this cloud's rules for names, labels, taints and the block.
  virtual std::vector<InputProblem> validate(JsonView block, const PoolSpec& spec) const = 0;
  // None if the id is not in this cloud's form.
  virtual std::optional<ImportTarget> parseImportId(const std::string& id) const = 0;
  // Asks the cloud for the part of the location that an import id does not hold.
  virtual Result<ImportTarget> locate(ImportTarget target, JsonView /*providerConfig*/,
                                      const Context& /*context*/) const {
    return target;
  }
  // What is wrong with the credentials that a fleet's stage gives, if anything.
  virtual std::optional<std::string> credentialsProblem(JsonView /*stage*/) const { return std::nullopt; }

  // The block may hold no more than its location. `account` is what Cloud::account() said when the
  // resource was last written, or empty.
  virtual Result<std::unique_ptr<Cloud>> connect(JsonView block, JsonView providerConfig,
                                                 const std::string& account,
                                                 const Context& context) const = 0;
};

// One for each folder here that has a schema.json.
const std::vector<const Backend*>& backends();
std::vector<std::string> labelDomainsOfClouds();

}  // namespace snp
