#pragma once

#include <string>

#include "kube/cluster.h"
#include "net/json_view.h"

// From the model to request bodies.
namespace snp::encode {

// A merge patch. It replaces the whole list of taints, so it needs the `present` node if it changes any.
std::string nodePatch(const NodePatch& patch, JsonView present);
// A strategic merge patch.
std::string podPatch(const PodPatch& patch);
std::string readinessPatch(const ReadinessPatch& patch);
std::string eviction(const PodName& pod, const std::string& atVersion);
std::string dryRunEviction(const PodName& pod);
std::string placeholder(const Placeholder& placeholder, bool critical);
std::string lease(const Lease& lease);
std::string document(const Document& document);
std::string event(const Event& event, WallTime now);
std::string accessReview(const Permission& permission);
// Empty: at any version.
std::string deletion(const std::string& resourceVersion);

// Where the events about an object go.
std::string namespaceOf(const Event& event);

}  // namespace snp::encode
