#pragma once

#include <string>
#include <utility>
#include <vector>

#include "plan/moving/pod_state.h"
#include "plan/wait.h"

namespace snp {

// Where a drain stands. The status line, the record and a timeout's error are all made from it.
struct Progress {
  struct Cause {
    std::string name;  // "replacements"
    int waits = 0;
    std::string longest;  // "shop/cart-x2k to be Ready"
  };

  // `waits` has one for each cause, the most urgent first.
  static Progress of(const PodCounts& pods, const std::vector<Wait>& waits);

  // "9 waiting, 6 surging, 15 gone".
  std::string podsText() const;
  // "6 for replacements, 1 for traffic to leave".
  std::string causesText() const;
  // The pods on one line, and each cause on another.
  std::vector<std::string> lines() const;

  std::vector<std::pair<std::string, int>> pods;  // by the state's name, in the order of a move, with no zero
  std::vector<Cause> causes;
};

}  // namespace snp
