// OpenKruise's PodUnavailableBudget lets an unready pod go unchecked, and so a withdrawn one.
#include "addons/add_on.h"
#include "model/keys.h"

namespace snp::addons {
namespace {

std::string budget(const Labels& /*labels*/, const Labels& annotations) {
  const std::string& name = valueOf(annotations, keys::kruiseBudget);
  return name.empty() ? "" : "PodUnavailableBudget " + name;
}

}  // namespace

AddOn kruise() {
  return {.budgetOf = budget};
}

}  // namespace snp::addons
