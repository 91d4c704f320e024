#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resource/changes.h"

// What a SafeNodePool's inputs mean.
namespace snp {

inline constexpr const char* poolToken = "safenodepool:index:SafeNodePool";

using Backends = std::vector<const Backend*>;

// Valid on every cloud, whatever the logical name.
std::string defaultPoolName(const std::string& logicalName);
std::string logicalNameLabel(const std::string& logicalName);

// The schema, the default name, and the rules that span fields or belong to the cloud.
Checked checkPoolInputs(const Backends& backends, const Json& inputs, const std::string& logicalName);

// These take checked inputs.
// The one whose block is set and, as a whole, known. Null if there is none.
const Backend* backendOf(const Backends& backends, const Json& inputs);
// None while a part of it is unknown.
std::optional<Labels> locationOf(const Backend& backend, const Json& inputs);
// What `adopt` names: a pool's id, or an import id within the same cluster.
std::string poolToAdopt(const Backend& backend, const Json& inputs);
// Leaves out what is unknown.
PoolSpec specOf(const Backend& backend, JsonView inputs, const std::string& logicalName);
InputChanges poolChanges(const Backends& backends, const Json& before, const Json& after);

}  // namespace snp
