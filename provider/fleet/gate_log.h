#pragma once

#include <string>

#include "kube/cluster.h"

// A cluster's approvals and skipped gates. Each is one entry of a ConfigMap: the key is "<kind>.<id>", and
// the value starts with the time.
namespace snp::fleet {

enum class Entry { change, drift, skip };

Result<Labels> readGateLog(Cluster& cluster);
Names idsIn(const Labels& log, Entry kind);
Result<> addToGateLog(Cluster& cluster, Entry kind, const std::string& id, const std::string& text,
                      WallTime now);

}  // namespace snp::fleet
