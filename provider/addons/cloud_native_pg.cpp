// CloudNativePG hands the primary's role to a replica when its node is cordoned.
#include "addons/add_on.h"

namespace snp::addons {
namespace {

std::string advice(const Labels& labels, FindingCode code) {
  const std::string& cluster = valueOf(labels, "cnpg.io/cluster");
  if (cluster.empty()) return "";
  if (code == codes::budgetNeverAllows)
    return "In the Cluster " + cluster + ", set spec.instances to 2, or spec.enablePDB to false.";
  if (code == codes::gap) return "In the Cluster " + cluster + ", set spec.instances to 2.";
  if (code == codes::lastEndpoint) {
    return "CloudNativePG switches over when the primary's node is cordoned, and writes fail for some "
           "seconds. A "
           "Pooler with spec.pgbouncer.paused can hold them meanwhile.";
  }
  return "";
}

}  // namespace

AddOn cloudNativePg() {
  return {.adviceOn = advice};
}

}  // namespace snp::addons
