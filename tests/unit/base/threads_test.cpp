#include "base/threads.h"

#include <doctest/doctest.h>

#include <atomic>
#include <latch>
#include <stdexcept>

#include "base/background.h"

namespace snp {
namespace {

TEST_CASE("tasks run side by side, as many at once as asked") {
  std::latch allHaveStarted(8);
  std::atomic<int> ran = 0;
  runSideBySide(
      8,
      [&](size_t) {
        allHaveStarted.arrive_and_wait();
        return ++ran > 0;
      },
      8);
  CHECK(ran == 8);
}

TEST_CASE("an exception of a task comes back to the caller, whichever thread it was on") {
  for (const size_t failing : {0U, 3U}) {
    std::latch allHaveStarted(4);
    const auto task = [&](size_t index) {
      allHaveStarted.arrive_and_wait();
      if (index == failing) throw std::runtime_error("no memory");
      return true;
    };
    CHECK_THROWS_WITH(runSideBySide(4, task, 4), "no memory");
  }
}

TEST_CASE("a call in the background gives its result once, and an exception as an error") {
  Background<int> call;
  std::latch mayEnd(1);
  call.start(systemClock(), [&]() -> Result<int> {
    mayEnd.wait();
    throw std::runtime_error("no memory");
  });
  CHECK_FALSE(call.take());
  mayEnd.count_down();
  CHECK(failedWith(call.await().value_or(0), ErrorKind::blocked));
  CHECK_FALSE(call.await());
}

}  // namespace
}  // namespace snp
