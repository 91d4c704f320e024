// Argo CD keeps its state in Kubernetes objects. Its Redis is a cache, and its controllers catch up after a
// restart.
#include "addons/add_on.h"

namespace snp::addons {
namespace {

constexpr const char* nameLabel = "app.kubernetes.io/name";

std::optional<bool> hasData(const Labels& labels, const Folder& /*folder*/, bool /*hasClaims*/) {
  return valueOf(labels, nameLabel).starts_with("argocd-redis") ? std::optional(false) : std::nullopt;
}

std::string advice(const Labels& labels, FindingCode code) {
  const std::string& name = valueOf(labels, nameLabel);
  if (code != codes::gap ||
      (name != "argocd-application-controller" && name != "argocd-notifications-controller"))
    return "";
  return "A second replica would not stand in for it. Only its own work and its metrics pause, so accept the "
         "gap.";
}

}  // namespace

AddOn argoCd() {
  return {.keepsData = hasData, .adviceOn = advice};
}

}  // namespace snp::addons
