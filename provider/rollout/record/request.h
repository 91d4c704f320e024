#pragma once

#include <optional>
#include <string>

#include "kube/cluster.h"

// What a person asks of a rollout. It waits beside the record, in the same ConfigMap, until a run takes it.
namespace snp {

enum class Request { pause, promote, abort };

inline constexpr const char* requestKey = "request";

const char* nameOf(Request request);
// The stored text is the request's name and its time, which tells it from an earlier one.
std::optional<Request> parseRequest(const std::string& text);

// Takes the place of any that is waiting.
Result<> sendRequest(Cluster& cluster, const std::string& lineage, Request request, WallTime now);

}  // namespace snp
