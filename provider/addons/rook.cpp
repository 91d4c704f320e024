// Rook pins each of Ceph's OSDs and monitors to the node that has its disk, unless that disk is a claim.
#include <fmt/format.h>

#include "addons/add_on.h"

namespace snp::addons {
namespace {

constexpr const char* osd = "rook-ceph-osd";
constexpr const char* monitor = "rook-ceph-mon";

// Its other pods keep only logs and crash reports there.
std::optional<bool> hasData(const Labels& labels, const Folder& folder, bool hasClaims) {
  const std::string& app = valueOf(labels, "app");
  if (!app.starts_with("rook-")) return std::nullopt;
  const bool isDevices = folder.hostPath == "/dev" || folder.hostPath.starts_with("/run");
  return (app == osd || app == monitor) && !hasClaims && !folder.hostPath.empty() && !isDevices;
}

std::string advice(const Labels& labels, FindingCode code) {
  if (code != codes::localFiles) return "";
  if (valueOf(labels, "app") == osd) {
    const std::string& id = valueOf(labels, "ceph-osd-id");
    return fmt::format(
        "Add OSDs on nodes that stay. Run `ceph osd out {0}`, wait until `ceph osd safe-to-destroy {0}` "
        "agrees, "
        "and purge that OSD.",
        id.empty() ? "ID" : id);
  }
  if (valueOf(labels, "app") != monitor) return "";
  return "Set spec.mon.volumeClaimTemplate in the CephCluster, or cordon the node and scale this Deployment "
         "to 0. "
         "Rook then fails the monitor over. Do so for one monitor at a time.";
}

}  // namespace

AddOn rook() {
  return {.keepsData = hasData, .adviceOn = advice};
}

}  // namespace snp::addons
