#include <doctest/doctest.h>

#include "base/secret.h"
#include "cli/parser.h"
#include "cli/rollout_flags.h"
#include "fake_clock.h"
#include "model/keys.h"
#include "net/printable.h"
#include "rollout/leftovers.h"
#include "rollout/node_route.h"

namespace snp::cli {
namespace {

struct Screen {
  explicit Screen(bool terminal)
      : console({[](const std::string&) {}},
                {[this](const std::string& text) { shown += text; }, terminal, false, [] { return 20; }},
                clock) {}

  FakeClock clock;
  std::string shown;
  Console console;
};

Result<RolloutSettings> settingsOfMove(std::vector<std::string> flags) {
  flags.insert(flags.begin(), {"move", "--from", "a=b"});
  const auto known = commands();
  SNP_LET(parsed, parse(known, flags));
  return settingsFrom(parsed.arguments);
}

TEST_CASE("no secret and no control character reaches the terminal") {
  const Secret secret("hunter2-token");
  CHECK(printable("a\x1b[2J\r\x07\xc2\x9b\xff hunter2-token\n\xc3\xa9") ==
        "a?[2J???\uFFFD [secret]\n\xc3\xa9");
}

TEST_CASE("a terminal gets one rewritten line that never wraps") {
  Screen screen(true);
  screen.console.status("a status that is too long for it");
  screen.console.info("Done.");
  CHECK(screen.shown == "\r\x1b[Ka status that is...\r\x1b[KDone.\n");
}

TEST_CASE("a pipe gets no line in which only the clock has changed") {
  Screen screen(false);
  for (const char* line : {"Waiting for a (1s).", "Waiting for a (6s).", "Waiting for b (1s)."}) {
    screen.console.status(line);
    screen.clock.sleep(5s);
  }
  CHECK(screen.shown == "Waiting for a (1s).\nWaiting for b (1s).\n");
}

TEST_CASE("flags become settings") {
  const auto settings =
      settingsOfMove({"--soak", "90s", "--on-failure=pause", "--require-zero-downtime", "--override",
                      "{workload: db, move: evict}", "--override", "{selector: 'a=b,c'}"});
  REQUIRE(settings);
  CHECK(settings->soak == 90s);
  CHECK(settings->pauseOnFailure);
  CHECK(settings->requireZeroDowntime);
  REQUIRE(settings->overrides.size() == 2);
  CHECK(settings->overrides[0].move == Move::evict);
}

TEST_CASE("a bad flag is named, and is not a blocker") {
  for (const auto& [flag, value] : {std::pair{"--soak", "soon"},
                                    {"--timeout", "0"},
                                    {"--on-failure", "retry"},
                                    {"--override", "db"},
                                    {"--override", "{move: evict}"},
                                    {"--nonsense", "1"}}) {
    const auto settings = settingsOfMove({flag, value});
    REQUIRE(failedWith(settings, ErrorKind::invalid));
    CHECK(settings.error().message.find(flag) != std::string::npos);
  }
}

TEST_CASE("a record masks a label for being a secret input, and not for sharing its text with one") {
  PoolSpec spec{"workers"};
  const Secret header("production");
  spec.machines.labels["stage"] = header.reveal();
  const auto isMaskedWith = [&](const SecretInputs& secrets) {
    const auto stored = decodeRecord({"name", "", encodeRecord({.applied = spec, .secrets = secrets})});
    return isMasked(stored.value().applied.value_or(PoolSpec{}));
  };
  CHECK_FALSE(isMaskedWith({{"/rollout/checks/0/http/headers"}}));
  CHECK(isMaskedWith({{"/labels/stage"}}));
  CHECK(isMaskedWith({{"/labels"}}));
}

TEST_CASE("a node is still selected by a label that a move has hidden") {
  Snapshot snapshot;
  snapshot.nodes["a"].annotations = {{keys::run, "move-1"}, {keys::changes, "cordon,label:zone=one"}};
  CHECK(selectNodes(snapshot, Selector::of({{"zone", "one"}})) == Names{"a"});
}

}  // namespace
}  // namespace snp::cli
