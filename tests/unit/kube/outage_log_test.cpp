#include "kube/outage_log.h"

#include <doctest/doctest.h>

namespace snp {
namespace {

void failBetween(OutageLog& log, Duration first, Duration last) {
  log.noteFailure(Instant(first));
  log.noteFailure(Instant(last));
  log.noteAnswer(Instant(last + 1s));
}

TEST_CASE("only failures that last make an outage, and those that follow closely make one") {
  OutageLog log;
  failBetween(log, 0s, 100ms);
  CHECK_FALSE(log.last());
  failBetween(log, 10s, 15s);
  CHECK(log.last() == ServerOutage{Instant(10s), Instant(16s)});
  failBetween(log, 30s, 35s);
  CHECK(log.last() == ServerOutage{Instant(10s), Instant(36s)});
  failBetween(log, 1h, 1h + 5s);
  CHECK(log.last() == ServerOutage{Instant(1h), Instant(1h + 6s)});
}

}  // namespace
}  // namespace snp
