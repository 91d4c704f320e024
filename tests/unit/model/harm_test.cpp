#include "model/harm.h"

#include <doctest/doctest.h>

#include <vector>

namespace snp {
namespace {

const Consent toEverything{true, true, true, true, true};

TEST_CASE("each harm blocks by default, and only its own consent lifts that") {
  const std::vector<std::pair<Consequence, bool Consent::*>> harms{
      {Consequence::dataLoss, &Consent::dataLoss},
      {Consequence::downtime, &Consent::downtime},
      {Consequence::noReturn, &Consent::noReturn},
      {Consequence::unchecked, &Consent::noReturn},
      {Consequence::lastWorkloads, &Consent::lastWorkloads}};
  for (const auto& [consequence, own] : harms) {
    Consent toThisAlone;
    toThisAlone.*own = true;
    Consent toTheRest = toEverything;
    toTheRest.*own = false;
    CHECK(severityOf(consequence, {}) == Severity::blocker);
    CHECK(severityOf(consequence, toTheRest) == Severity::blocker);
    CHECK(severityOf(consequence, toThisAlone) == Severity::note);
  }
}

TEST_CASE("no consent lifts a stall, a lost setting, a missing permission or what cannot be done") {
  for (const Consequence consequence :
       {Consequence::stall, Consequence::lostSetting, Consequence::notPermitted, Consequence::impossible})
    CHECK(severityOf(consequence, toEverything) == Severity::blocker);
}

TEST_CASE("a warning is only for what harms nobody") {
  CHECK(severityOf(Consequence::delay, {}) == Severity::warning);
  CHECK(severityOf(Consequence::none, {}) == Severity::note);
}

TEST_CASE("what the same run may yet create blocks only the apply") {
  CHECK(severityOf(Consequence::notYet, {}, Occasion::preview) == Severity::note);
  CHECK(severityOf(Consequence::notYet, {}, Occasion::apply) == Severity::blocker);
}

TEST_CASE("a check needs no right to write, but shows the harms that an apply would refuse") {
  CHECK(severityOf(Consequence::notPermitted, {}, Occasion::check) == Severity::note);
  CHECK(severityOf(Consequence::dataLoss, {}, Occasion::check) == Severity::blocker);
}

}  // namespace
}  // namespace snp
