#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include "base/time.h"

namespace snp::sim {

// The standard fixes the engine's output but not its distributions', so a seed needs these to mean the same
// everywhere.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int between(int least, int most) {
    return least + static_cast<int>(engine_() % static_cast<uint64_t>(most - least + 1));
  }
  Duration upTo(Duration most) { return Duration(between(0, static_cast<int>(most.count()))); }
  bool chance(int percent) { return between(0, 99) < percent; }

  template <class T>
  T oneOf(std::initializer_list<T> choices) {
    return *(choices.begin() + between(0, static_cast<int>(choices.size()) - 1));
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace snp::sim
