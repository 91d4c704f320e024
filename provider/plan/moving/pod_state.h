#pragma once

#include <array>
#include <numeric>
#include <string_view>

namespace snp {

// Where a pod is in its move. It is derived from the cluster at each step, and never stored.
// docs/architecture.md draws the ways between the states.
enum class PodState {
  waiting,    // its move has not begun
  surging,    // it is detached from its ReplicaSet, and its replacement does not count yet
  replaced,   // that replacement counts now
  withdrawn,  // it is out of its Services, and traffic is leaving it
  stopping,
  gone,
  returning,  // its move is being undone
};

inline constexpr std::array<std::string_view, 7> podStateNames{"waiting",  "surging", "replaced", "withdrawn",
                                                               "stopping", "gone",    "returning"};

// How many pods are in each state.
class PodCounts {
 public:
  int& operator[](PodState state) { return counts_.at(static_cast<size_t>(state)); }
  int at(size_t state) const { return counts_.at(state); }
  int total() const { return std::reduce(counts_.begin(), counts_.end()); }
  void add(const PodCounts& other, int sign) {
    for (size_t state = 0; state < counts_.size(); ++state) counts_.at(state) += sign * other.at(state);
  }

 private:
  std::array<int, podStateNames.size()> counts_{};
};

}  // namespace snp
