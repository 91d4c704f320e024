#pragma once

#include <optional>
#include <string>

#include "kube/cluster.h"
#include "rollout/change/change.h"

// A person's request waits beside the record, in the same ConfigMap, until a run takes it.
namespace snp {

inline constexpr const char* requestKey = "request";

// The stored text is the request's name and its time, which tells it from an earlier one.
std::optional<Request> parseRequest(const std::string& text);

// Takes the place of any that is waiting.
Result<> sendRequest(Cluster& cluster, const std::string& lineage, Request request, WallTime now);

}  // namespace snp
