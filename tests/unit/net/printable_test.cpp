#include "net/printable.h"

#include <doctest/doctest.h>

#include <vector>

#include "base/secret.h"

namespace snp {
namespace {

TEST_CASE("printable text obeys nobody, and cleaning it twice changes nothing") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"a\tb\nc \xc3\xa9 [::1] std::map", "a b\nc \xc3\xa9 [::1] std::map"},
      {"\x1b[2J\r\xc2\x9b\xff", "?[2J??\uFFFD"},
      {"\xe2\x80\x8f\xe2\x80\xa8\xd8\x9c", "???"},
      {"<{%reset%}>", "<{ %reset%}>"},
      {"::error::a\n  ::warning::b ::", ": :error::a\n  : :warning::b ::"},
      {"###[error] ##vso[task] ##teamcity[x]", "## #[error] # #vso[task] # #teamcity[x]"},
  };
  for (const auto& [given, clean] : cases) {
    CHECK(printable(given) == clean);
    CHECK(printable(clean) == clean);
  }
}

TEST_CASE("foreign text is put on one line, after its secrets are hidden") {
  const Secret key("first half\nsecond half");
  CHECK(withoutLineBreaks(" * one\r\n   * first half\nsecond half\n") == "* one * [secret]");
}

}  // namespace
}  // namespace snp
