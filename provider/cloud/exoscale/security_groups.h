#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/pool.h"
#include "net/json.h"

namespace snp::exoscale {

// Null if the key's role may not read it.
using ReadSecurityGroup = std::function<Result<Json>(const std::string& id)>;

// Whether the pods on new machines of this spec will reach each other, and those on the machines of `old`.
Result<Findings> checkSecurityGroups(JsonView cluster, const PoolSpec& spec, const std::vector<Pool>& old,
                                     const ReadSecurityGroup& read);

}  // namespace snp::exoscale
