#pragma once

#include <string>

#include "model/pod.h"

// A pod is withdrawn while we keep it out of its Services: its Ready condition is false with our reason, or
// it lacks labels that they select and has a note of them.
namespace snp {

inline constexpr const char* withdrawnReason = "SafeNodePoolWithdrawn";

// The value of the annotation keys::withdrawn.
std::string withdrawalNote(const Labels& removed);
// Empty if the pod has no such note.
Labels withdrawnLabels(const Pod& pod);

// Makes a pod that was withdrawn by its labels look like one that was withdrawn by its condition: unready,
// and with the labels that overrides and its replacement go by.
void applyWithdrawalNote(Pod& pod);

}  // namespace snp
