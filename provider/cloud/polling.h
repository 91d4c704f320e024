#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/context.h"
#include "base/result.h"

namespace snp {

struct Polling {
  Duration patience;
  Duration longestDelay = 5s;
  std::string_view advice{};  // where to look once the patience is used up
};

// Asks `isDone` until it says so or fails, with growing delays. Once the patience is used up the error is
// `blocked` if there is advice, and otherwise `unavailable`, as when the run's time is.
Result<> pollUntil(const Context& context, const std::string& waitingFor, const Polling& polling,
                   const std::function<Result<bool>()>& isDone);

}  // namespace snp
