#pragma once

#include <string>

#include "plan/preflight/preflight.h"
#include "plan/scheduling/fit.h"

namespace snp::preflight {

inline constexpr const char* moreRoom = "Add nodes, choose larger ones, or lower the requests.";

// Whole sentences, for a pod that fits no node.
std::string wayPast(Fit::Obstacle obstacle, const PodSpec& spec, const ExpectedNodes& expected);
// The pool's input that could remove the obstacle, or empty.
const char* inputBehind(Fit::Obstacle obstacle);

}  // namespace snp::preflight
