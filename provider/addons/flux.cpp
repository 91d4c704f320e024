// Only the leader among Flux's source-controller pods is ready, and it fetches its artifacts again after a
// restart.
#include "addons/add_on.h"

namespace snp::addons {
namespace {

std::string advice(const Labels& labels, FindingCode code) {
  if (code != codes::gap || valueOf(labels, "app") != "source-controller") return "";
  return "A second replica would not turn ready. Flux's other controllers retry their downloads, so accept "
         "the gap.";
}

}  // namespace

AddOn flux() {
  return {.adviceOn = advice};
}

}  // namespace snp::addons
