#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kube/spec_pool.h"
#include "model/snapshot.h"
#include "net/json_view.h"

// From API objects to the model. Unknown fields are ignored, and absent ones take the API's defaults.
namespace snp::decode {

// None for an absent label selector, which selects nothing.
std::optional<Selector> selector(JsonView labelSelector);
std::vector<NodeTerm> nodeTerms(JsonView nodeSelector);
Resources resources(JsonView quantities);
std::optional<OwnerReference> controllerOf(JsonView metadata);
// "Reason: message", of a condition or a container's state.
std::string explanation(JsonView state);

// `labels` are the pod's own, which its matchLabelKeys refer to.
PodSpec podSpec(JsonView spec, const Labels& labels);
Pod pod(JsonView object, SpecPool& specs);

Node node(JsonView object);
Budget budget(JsonView object);
Service service(JsonView object);
EndpointSlice endpointSlice(JsonView object);
NetworkPolicy networkPolicy(JsonView object);
Claim claim(JsonView object);
Volume volume(JsonView object);
VolumeAttachment attachment(JsonView object);
Resources attachLimits(JsonView csiNode);
std::string extendedResourceName(JsonView deviceClass);
Quota quota(JsonView object);
Labels namespaceLabels(JsonView object);
std::vector<Webhook> webhooks(JsonView configuration);
Lease lease(JsonView object);

}  // namespace snp::decode
