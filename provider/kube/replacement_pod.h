#pragma once

#include <map>
#include "model/dry_run.h"
#include "model/labels.h"
#include "net/json_view.h"

// The pod that a controller would create next, for a dry run.
namespace snp::encode {

// From the owner's template, as Kubernetes' own controllers make it.
Json replacementFromTemplate(const Replacement& replacement, JsonView owner);
// For an owner whose template we cannot read: the present pod, less what the cluster has filled in.
Json replacementFromPod(const Replacement& replacement, JsonView pod);

// The ConfigMaps and Secrets without which a kubelet does not start the pod: by kind and name, the keys that
// each must have.
using RequiredConfig = std::map<std::pair<std::string, std::string>, Names>;
RequiredConfig requiredConfigOf(JsonView pod);

}  // namespace snp::encode
