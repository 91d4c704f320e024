#include <doctest/doctest.h>

#include "base/crypto.h"
#include "base/secret.h"
#include "base/text.h"
#include "base/time.h"

namespace snp {
namespace {

TEST_CASE("durations are read and written as Go does") {
  CHECK(parseDuration("1h30m") == 90min);
  CHECK(parseDuration("0") == 0s);
  CHECK(formatDuration(90min) == "1h30m");
  CHECK(formatDuration(250ms) == "250ms");
  CHECK(formatDuration(0s) == "0s");
}

TEST_CASE("a duration that is negative, endless or has no unit is refused") {
  for (const char* text : {"", "5", "-1s", "inf", "1 30m", "1w", "h", "1..5s", "99999999h"})
    CHECK_FALSE(parseDuration(text));
  CHECK(parseDuration("1d") == 24h);
  CHECK(parseDuration("10 min") == 10min);
  CHECK(parseDuration(" 1h 30m\n") == 90min);
  CHECK(parseDuration("1.1s") == 1100ms);
}

TEST_CASE("times are written in UTC, and with six digits for a Lease") {
  const WallTime time = parseTime("2024-05-01T14:00:00.5+02:00").value_or(WallTime{});
  CHECK(formatTime(time) == "2024-05-01T12:00:00Z");
  CHECK(formatMicroTime(time) == "2024-05-01T12:00:00.500000Z");
  CHECK_FALSE(parseTime("infinite-future"));
}

TEST_CASE("redact hides each secret whole, but not one so short that hiding would give it away") {
  const Secret inner("swordfish");
  const Secret outer("swordfish-and-more");
  const Secret tiny("and");
  CHECK(redact("swordfish-and-more and swordfish") == "[secret] and [secret]");
}

TEST_CASE("an integer must fill its text and fit 64 bits") {
  CHECK(parseInteger("-12") == -12);
  for (const char* text : {"", "1x", " 1", "99999999999999999999"}) CHECK_FALSE(parseInteger(text));
}

TEST_CASE("splitting keeps empty parts, and long lists are capped") {
  CHECK(split("a,,b,", ',') == std::vector<std::string>{"a", "", "b", ""});
  CHECK(split("", ',').empty());
  CHECK(listSome({"a", "b", "c", "d", "e"}) == "a, b, c and 2 more");
}

TEST_CASE("digests and base64 give the standard values") {
  CHECK(shortHash("abc") == "ba7816bf8f01cfea");
  CHECK(toBase64("fo") == "Zm8=");
  CHECK(fromBase64("Zm\n8=") == "fo");
  CHECK_FALSE(fromBase64("Z!8="));
}

}  // namespace
}  // namespace snp
