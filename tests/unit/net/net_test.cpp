#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/crypto.h"
#include "fake_clock.h"
#include "net/command.h"
#include "net/proxy.h"
#include "net/retry.h"
#include "net/user_file.h"

namespace snp {
namespace {

using Times = std::vector<int64_t>;

HttpOutcome broken(bool maybeReceived, HttpFailure::Kind kind = HttpFailure::Kind::passing) {
  return tl::unexpected(HttpFailure{kind, maybeReceived, "it broke"});
}

struct Retries {
  // The last outcome repeats.
  Result<HttpResponse> run(const std::vector<HttpOutcome>& script,
                           Idempotency idempotency = Idempotency::repeatable) {
    return sendWithRetries(context, RetryPolicy::of(context), {"list pods", idempotency}, [&](Duration) {
      times.push_back(clock.elapsed.count());
      return script[std::min(times.size(), script.size()) - 1];
    });
  }

  FakeClock clock;
  Cancellation cancellation;
  RecordingReporter reporter;
  Context context{clock, cancellation, reporter};
  Times times;
};

TEST_CASE_FIXTURE(Retries, "delays double from 100 ms to 10 s, plus jitter, and end within two minutes") {
  const auto result = run({HttpResponse{503, {}, R"({"message":"down"})"}});
  int64_t least = 100;
  int64_t jitter = 0;
  for (size_t index = 1; index < times.size(); ++index) {
    const int64_t delay = times[index] - times[index - 1];
    CHECK(delay >= least);
    CHECK(delay <= least + least / 4);
    jitter += delay - least;
    least = std::min<int64_t>(2 * least, 10'000);
  }
  CHECK(jitter > 0);
  CHECK(times.back() > 120'000 - 12'500);
  CHECK(times.back() <= 120'000);
  REQUIRE(failedWith(result, ErrorKind::unavailable));
  CHECK(result.error().message.starts_with("could not list pods: HTTP 503: down (gave up after "));
  CHECK(reporter.lastStatus.starts_with("Could not list pods: HTTP 503: down. Retrying in 1"));
}

TEST_CASE_FIXTURE(Retries, "a preview gives up within two seconds") {
  context.impatient = true;
  CHECK(!run({broken(false)}));
  CHECK(times.size() == 5);
  CHECK(times.back() < 2000);
}

TEST_CASE_FIXTURE(Retries, "Retry-After is honoured as seconds and as a date") {
  CHECK(run({HttpResponse{429, {{"retry-after", "7"}}},
             HttpResponse{429, {{"retry-after", "Fri, 15 Jan 2027 08:00:30 GMT"}}}, HttpResponse{404}})
            .value()
            .status == 404);
  CHECK(times == Times{0, 7000, 30000});
}

TEST_CASE_FIXTURE(Retries, "a call made once is sent again only if the server cannot have acted") {
  HttpOutcome last = broken(true);
  SUBCASE("no reply") {}
  SUBCASE("a gateway's error") {
    last = HttpResponse{502};
  }
  CHECK(failedWith(run({broken(false), HttpResponse{429}, last}, Idempotency::once), ErrorKind::unavailable));
  CHECK(times.size() == 3);
}

TEST_CASE_FIXTURE(Retries, "a permanent failure is not retried") {
  CHECK(failedWith(run({broken(false, HttpFailure::Kind::permanent)}), ErrorKind::invalid));
  CHECK(times.size() == 1);
}

TEST_CASE_FIXTURE(Retries, "after cancellation a call gets its first try and three quick ones") {
  cancellation.request();
  CHECK(failedWith(run({broken(true)}), ErrorKind::cancelled));
  CHECK(times == Times{0, 100, 300, 700});
}

TEST_CASE_FIXTURE(Retries, "the deadline cuts a delay short") {
  context.deadline = Instant(500ms);
  CHECK(failedWith(run({broken(true)}), ErrorKind::unavailable));
  REQUIRE(times.size() == 7);
  CHECK(Times(times.begin() + 3, times.end()) == Times{500, 600, 800, 1200});
}

TEST_CASE("an error reply becomes one line with no secret and no page in it") {
  const Secret secret("hunter2hunter2");
  CHECK(describeReply({400, {}, R"({"message":"bad","errors":[{"message":"a\nb hunter2hunter2"}]})"}) ==
        "HTTP 400: bad: a b [secret]");
  CHECK(describeReply({404, {}, "<html>"}) == "HTTP 404: a web page, not the API's reply");
  CHECK(describeReply({500, {}, "\xff"}) == "HTTP 500: \xEF\xBF\xBD");
}

TEST_CASE("any text stays one path segment or query value") {
  CHECK(urlEscape("a/b?c d.e") == "a%2Fb%3Fc%20d.e");
  CHECK(urlEscape("..") == "%2E%2E");
  CHECK(queryString({{"b", "x&y=\xC3\xA9"}, {"a", ""}}) == "?a=&b=x%26y%3D%C3%A9");
  CHECK(!Url::parse("ftp://a.test/"));
}

TEST_CASE("proxy variables apply to all but loopback and what NO_PROXY names") {
  setenv("HTTPS_PROXY", "socks5://127.0.0.1:1", 1);
  setenv("NO_PROXY", "inner.test, 192.0.2.0/25,port.test:6443", 1);
  const auto proxy = [](const char* url, const char* configured = "") {
    return proxyFor(Url::parse(url).value(), configured);
  };
  for (const char* url :
       {"https://winner.test", "https://192.0.2.200", "https://port.test", "https://127.0.0.1.test"}) {
    CHECK(proxy(url) == "socks5h://127.0.0.1:1");
  }
  for (const char* url :
       {"https://a.inner.test", "https://192.0.2.7", "https://port.test:6443", "https://[::1]:1"}) {
    CHECK(proxy(url).empty());
  }
  CHECK(proxy("https://localhost", "http://127.0.0.1:2") == "http://127.0.0.1:2");
  unsetenv("HTTPS_PROXY");
  unsetenv("NO_PROXY");
}

TEST_CASE("text is read as Windows editors save it") {
  using namespace std::string_literals;
  CHECK(decodeText("\xEF\xBB\xBFx").value() == "x");
  CHECK(decodeText("\xFF\xFEx\0\xE9\0\x3D\xD8\x00\xDE"s).value() == "x\xC3\xA9\xF0\x9F\x98\x80");
  CHECK(decodeText("\xFE\xFF\0x\x20\xAC"s).value() == "x\xE2\x82\xAC");
  CHECK(decodeText("x\0y\0"s).error().message.ends_with("Save it as UTF-8"));
  CHECK(!decodeText("\xFF\xFE\x3D\xD8"s));
}

TEST_CASE("a file that is too large, missing or a folder is refused") {
  const auto folder = std::filesystem::temp_directory_path();
  const std::string path = folder / randomId();
  std::ofstream(path) << "12345";
  CHECK(readUserFile(path, 5).value() == "12345");
  CHECK(failedWith(readUserFile(path, 4), ErrorKind::invalid));
  std::filesystem::remove(path);
  CHECK(failedWith(readUserFile(path), ErrorKind::notFound));
  CHECK(readUserFile(folder).error().message.ends_with("it is a folder"));
}

TEST_CASE("a command gets its arguments as text, its environment, and no input") {
  CHECK(runCommand({{"sh", "-c", R"(cat; printf '%s %s' "$A" "$0")", "$A;b"}, {{"A", "a"}}}).value() ==
        "a $A;b");
}

TEST_CASE("a command's failure quotes its stderr and never its stdout") {
  CHECK(runCommand({{"sh", "-c", "echo token; echo why >&2; exit 3"}}).error().message ==
        "the command \"sh\" exited with status 3: why");
  CHECK(failedWith(runCommand({{"safenodepool-no-such-program"}}), ErrorKind::notFound));
  CHECK(runCommand({{"yes"}}).error().message.ends_with("printed more than 1048576 bytes"));
  CHECK(runCommand({{"sleep", "60"}, {}, 1ms}).error().message.ends_with("did not end within 1ms"));
}

}  // namespace
}  // namespace snp
