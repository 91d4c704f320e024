#include "model/window.h"

#include <doctest/doctest.h>

#include "model/endpoint.h"

namespace snp {
namespace {

WallTime at(const char* text) {
  return parseTime(text).value_or(WallTime());
}

TEST_CASE("a window runs past midnight, by its zone's clocks in winter and in summer") {
  REQUIRE(isTimeZone("Europe/Zurich"));
  const Window saturdayNight{{5}, 22h, 6h, "Europe/Zurich"};
  CHECK_FALSE(saturdayNight.isOpen(at("2027-01-02T20:59:59Z")));
  CHECK(saturdayNight.isOpen(at("2027-01-02T21:00:00Z")));
  CHECK(saturdayNight.isOpen(at("2027-01-03T02:59:59Z")));
  CHECK_FALSE(saturdayNight.isOpen(at("2027-01-03T03:00:00Z")));
  CHECK_FALSE(saturdayNight.isOpen(at("2027-01-03T22:00:00Z")));
  CHECK(saturdayNight.isOpen(at("2027-07-03T20:00:00Z")));
  CHECK(saturdayNight.nextOpening(at("2027-01-02T16:00:00Z")) ==
        "Sat 2027-01-02 22:00 Europe/Zurich (in 5h)");
  CHECK(saturdayNight.nextOpening(at("2027-01-02T21:00:00Z")).starts_with("Sat 2027-01-09"));
}

TEST_CASE("days and times are read as people write them") {
  CHECK(parseWeekday("Mon") == 0);
  CHECK(parseWeekday("SUNDAY") == 6);
  CHECK(parseTimeOfDay("2:30") == 150min);
  for (const char* text : {"", "s", "Mon-Fri"}) CHECK_FALSE(parseWeekday(text));
  for (const char* text : {"24:00", "1320", "10:5", "10pm"}) CHECK_FALSE(parseTimeOfDay(text));
}

TEST_CASE("a Service's address cannot lead out of its proxy") {
  CHECK(ServiceAddress::parse("shop/https:web:443/healthz?full=1").value_or(ServiceAddress{}).path ==
        "/healthz?full=1");
  for (const char* text :
       {"web:80", "shop/web", "shop/web:80/../../secrets", "shop/web:80/%2E%2E", "a b/web:80"})
    CHECK_FALSE(ServiceAddress::parse(text));
}

}  // namespace
}  // namespace snp
