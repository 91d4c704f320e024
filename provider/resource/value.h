#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "cloud/backend.h"
#include "net/json.h"

// Inputs and states are JSON, plus one value that JSON lacks: the unknown of a preview.
namespace snp {

// How deep an input may nest. The schema's own deepest has 4 levels, a kubeconfig about 7.
inline constexpr int deepestNesting = 20;

using InputProblems = std::vector<InputProblem>;

Json unknownValue();
bool isUnknown(const Json& value);
bool containsUnknown(const Json& value);
Json withoutUnknowns(const Json& value);
bool nestsDeeperThan(const Json& value, int levels);

// `exoscale.diskSize`, or `labels["example.com/team"]`.
std::string childPath(const std::string& parent, const std::string& key);
std::string childPath(const std::string& parent, size_t index);

// One error that lists them all.
Error errorOf(const InputProblems& problems);

}  // namespace snp
