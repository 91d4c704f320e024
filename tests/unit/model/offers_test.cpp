#include "model/offers.h"

#include <doctest/doctest.h>

namespace snp {
namespace {

Finding offer(FindingCode code, const Override& entry) {
  return {.code = code, .subject = entry.ns + "/" + entry.workload, .offer = entry};
}

std::string blockFor(const Findings& findings, FrontEnd frontEnd) {
  const std::string text = describeOffers(findings, frontEnd);
  return text.substr(text.find('\n') + 1);
}

TEST_CASE("a workload's offers become one line in the engine's syntax, with what it gives up") {
  const Findings findings{offer(codes::gap, {.ns = "shop", .workload = "db", .allowGap = true}),
                          offer(codes::localFiles, {.ns = "shop", .workload = "db", .allowDataLoss = true})};
  const std::string loss =
      " # its data on the old nodes is lost; it may be down for a while, and requests may fail";
  const std::string yaml = "{namespace: shop, workload: db, allowGap: true, allowDataLoss: true}";
  const std::string hcl =
      R"({ namespace = "shop", workload = "db", allow_gap = true, allow_data_loss = true },)";
  CHECK(blockFor(findings, FrontEnd::pulumi) == "  overrides:\n    - " + yaml + loss);
  CHECK(blockFor(findings, FrontEnd::terraform) == "  overrides = [\n    " + hcl + loss + "\n  ]");
  CHECK(blockFor(findings, FrontEnd::command) == "  --override '" + yaml + loss + "'");
}

TEST_CASE("a name that YAML would read as a number or a boolean stays text") {
  const Findings findings{offer(codes::gap, {.ns = "no", .workload = "2048", .allowGap = true})};
  CHECK(blockFor(findings, FrontEnd::pulumi).find(R"({namespace: "no", workload: "2048",)") !=
        std::string::npos);
}

TEST_CASE("what is accepted already is not offered again") {
  Finding accepted = offer(codes::gap, {.ns = "shop", .workload = "db", .allowGap = true});
  accepted.consent.downtime = true;
  CHECK(describeOffers({accepted}, FrontEnd::pulumi) == "");
}

}  // namespace
}  // namespace snp
