#include <doctest/doctest.h>

#include "model/amount.h"
#include "model/detachment.h"
#include "model/finding.h"
#include "model/keys.h"
#include "model/pool.h"

namespace snp {
namespace {

TEST_CASE("versions are read with their prefix and suffix, and compared by number") {
  CHECK(Version::parse("v1.34.3-eks-113cf36") == Version{1, 34, 3});
  CHECK(Version{1, 9}.olderThan({1, 10}));
  CHECK_FALSE(Version{1, 34, 0}.olderThan({1, 34}));
  for (const char* text : {"", "1", "1.x", "1.2.3.4", "latest"}) CHECK_FALSE(Version::parse(text));
}

TEST_CASE("a percentage rounds either way, and a count stays as it is") {
  CHECK(Amount::parse("25%") == Amount{25, true});
  CHECK(Amount{25, true}.roundedUp(5) == 2);
  CHECK(Amount{25, true}.roundedDown(5) == 1);
  CHECK(Amount{3}.roundedUp(100) == 3);
  CHECK_FALSE(Amount::parse("-1"));
}

TEST_CASE("selectors are read in kubectl's syntax") {
  const auto selector = Selector::parse("a==b, c!=d,e,!f,g in (h, i)");
  REQUIRE(selector);
  CHECK(selector->text() == "a=b,c!=d,e,!f,g in (h,i)");
  CHECK(selector->matches({{"a", "b"}, {"e", ""}, {"g", "i"}}));
  CHECK_FALSE(selector->matches({{"a", "b"}, {"e", ""}, {"g", "i"}, {"f", ""}}));
}

TEST_CASE("an empty or broken selector is refused rather than matching everything") {
  for (const char* text : {"", " ", "a=b,", "=b", "a in (", "a in ()", "a=b c"}) {
    CHECK(failedWith(Selector::parse(text), ErrorKind::invalid));
  }
}

TEST_CASE("labels follow Kubernetes' syntax") {
  CHECK_FALSE(labelKeyProblem("example.com/Team_1"));
  for (const char* key : {"", "-a", "Example.com/a", "a/b/c", "/a"}) CHECK(labelKeyProblem(key));
  CHECK_FALSE(labelValueProblem(""));
  CHECK(labelValueProblem(std::string(64, 'a')));
}

TEST_CASE("a pool's marks survive being stored as labels") {
  const PoolMarks marks{"lineage", "owner", "spec", "", Stage::rolling, 3};
  CHECK(PoolMarks::fromLabels(marks.toLabels()) == marks);
  CHECK(PoolMarks::fromLabels({{"team", "x"}}) == PoolMarks{});
}

TEST_CASE("an unknown stage counts as unfinished, and a later format is refused") {
  Labels labels{{"safenodepool/lineage", "l"}, {"safenodepool/stage", "new-idea"}};
  CHECK(PoolMarks::fromLabels(labels).value().stage == Stage::changing);
  labels["safenodepool/format"] = "2";
  CHECK_FALSE(PoolMarks::fromLabels(labels));
}

TEST_CASE("a template's hash never changes, since pools store it") {
  const MachineTemplate machines{
      {{"team", "x"}}, {{"gpu", "yes", "NoSchedule"}}, {{"/diskSize", "50"}}, {{"/tags/a", R"("b")"}}};
  CHECK(machines.hash() == "e5a4c76bd23c28a3");
}

TEST_CASE("a label that the cloud stamped on is no difference, unless it was once declared") {
  const MachineTemplate found{.labels = {{"team", "x"}}};
  CHECK(compare({}, found).empty());
  CHECK(compare({}, found, found).size() == 1);
}

TEST_CASE("a field that is no longer at its default is a difference") {
  const Differences differences = compare({}, {.fields = {{"/diskSize", "50"}}});
  REQUIRE(differences.size() == 1);
  CHECK(differences[0].text() == "diskSize: declared the default, found 50");
}

TEST_CASE("a detachment survives being stored on its pod") {
  Pod pod;
  CHECK_FALSE(Detachment::of(pod));
  pod.annotations[keys::detached] = Detachment{"run", "d", "r", "h", 7, 3}.text();
  CHECK(Detachment::of(pod).value_or(Detachment{}).text() == "v1 run d r h 7 3");
}

TEST_CASE("findings of one code are capped and share their way on") {
  const Findings findings(7, {codes::gap, "shop/db", "it stops", "Add one."});
  CHECK(describe(findings, PlanFormat::brief)
            .ends_with(
                fmt::format("  shop/db: it stops.\n  ... and 2 more. {}\n    Add one. [gap]", howToSeeAll)));
  CHECK(describe(findings, PlanFormat::table).find("more") == std::string::npos);
}

}  // namespace
}  // namespace snp
