// Grafana keeps what people make in its UI in a database file.
#include "addons/add_on.h"

namespace snp::addons {
namespace {

std::string advice(const Labels& labels, FindingCode code) {
  if (code != codes::localFiles || valueOf(labels, "app.kubernetes.io/name") != "grafana") return "";
  return "It holds the users, dashboards and alerts that were made in Grafana's UI. If all of yours are "
         "provisioned from "
         "files, accept the loss. Otherwise export them first.";
}

}  // namespace

AddOn grafana() {
  return {.adviceOn = advice};
}

}  // namespace snp::addons
