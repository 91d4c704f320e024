#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kube/spec_pool.h"
#include "model/changes.h"
#include "model/snapshot.h"
#include "net/json_view.h"

namespace snp {

// Where our Leases and ConfigMaps are, and the label that they carry.
inline constexpr const char* ownNamespace = "kube-system";
inline constexpr const char* managedByKey = "app.kubernetes.io/managed-by";
inline constexpr const char* managedByValue = "safenodepool";
inline constexpr const char* managedBySelector = "app.kubernetes.io/managed-by=safenodepool";

struct WorkloadKind;

// A kind of API object, and its place in a Snapshot.
struct Kind {
  std::string apiVersion;
  std::string resource;
  bool ownOnly = false;                  // only ours, in ownNamespace
  const WorkloadKind* custom = nullptr;  // set for another project's kind of workload
  // Set for a kind that a cluster may lack. It is read only once the other kinds call for it.
  std::function<bool(const Snapshot&)> isNeeded;

  std::function<std::string(JsonView object)> keyOf;
  std::function<void(JsonView object, SpecPool& specs, Snapshot& into)> decode;
  std::function<void(const std::string& key, Changes& changes)> noteChange;
  // Makes `to` hold what `from` holds under the key, be it nothing. Takes it out of `from`.
  std::function<void(const std::string& key, Snapshot& from, Snapshot& to)> moveOne;
  // Likewise for all of this kind. `from` must hold no other kind.
  std::function<void(Snapshot& from, Snapshot& to)> moveAll;
};

// All that a Snapshot holds. A Kind's address identifies it.
const std::vector<Kind>& allKinds();
const Kind& podKind();
const Kind& nodeKind();
const Kind& leaseKind();

}  // namespace snp
