#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace snp::sim {

// Makes a cluster, a change and its mishaps from the seed, plays them to the end, and returns the promises
// that were broken.
std::vector<std::string> playStory(uint64_t seed, bool tracing);

}  // namespace snp::sim
