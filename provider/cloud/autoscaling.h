#pragma once

#include <optional>

#include "model/pool_spec.h"

namespace snp {

// The sizes between which an autoscaler keeps a pool. They stand among its live fields.
struct Bounds {
  int least = 0;
  int most = 0;

  // Wide enough for that size. A cloud would add or remove machines to meet narrower ones.
  Bounds around(int size) const;
  bool operator==(const Bounds&) const = default;
};

// None: the pool has no autoscaler.
std::optional<Bounds> boundsIn(const Fields& liveFields);
Fields withBounds(Fields liveFields, std::optional<Bounds> bounds);

}  // namespace snp
