#include "cloud/exoscale/security_groups.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cloud/exoscale/findings.h"
#include "cloud/exoscale/nodepool.h"

namespace snp::exoscale {
namespace {

constexpr const char* groupsInput = "exoscale.securityGroupIds";

// In rising order, so that the best of several ways is their maximum.
enum class Reach { no, unknown, yes };

// Pods on two nodes talk through the CNI's tunnel, which is UDP between the nodes' public addresses.
class Network {
 public:
  Network(JsonView cluster, const ReadSecurityGroup& read)
      : defaultGroup_(cluster["default-security-group-id"].text()), read_(read) {
    if (cluster["cni"].text() == "calico") port_ = 4789;
    if (cluster["cni"].text() == "cilium") port_ = 8472;
  }

  Names groupsOf(const MachineTemplate& machines) const {
    const auto ids = idsIn(machines.fields, "/securityGroupIds");
    Names groups(ids.begin(), ids.end());
    if (!defaultGroup_.empty()) groups.insert(defaultGroup_);
    return groups;
  }

  Result<Reach> bothWays(const Names& one, const Names& other) {
    SNP_LET(there, reach(one, other));
    SNP_LET(back, reach(other, one));
    return std::min(there, back);
  }

  std::string tunnel() const { return port_ == 0 ? "the CNI's traffic" : fmt::format("UDP {}", port_); }

 private:
  Result<Reach> reach(const Names& from, const Names& to) {
    Reach best = Reach::no;
    for (const auto& id : to) {
      if (!groups_.contains(id)) {
        SNP_LET(group, read_(id));
        groups_[id] = std::move(group);
      }
      // Without the rules, machines with no group in common are taken not to know of each other.
      if (groups_[id].is_null() && from.contains(id)) best = std::max(best, Reach::unknown);
      for (const JsonView rule : JsonView(groups_[id])["rules"].items())
        best = std::max(best, admits(rule, from));
    }
    return best;
  }

  Reach admits(JsonView rule, const Names& from) const {
    const std::string& protocol = rule["protocol"].text();
    const bool hasPort = rule["start-port"].count() <= port_ && port_ <= rule["end-port"].count();
    const bool isForTunnel = port_ == 0 || protocol == "all" || (protocol == "udp" && hasPort);
    if (rule["flow-direction"].text() != "ingress" || !isForTunnel) return Reach::no;
    if (from.contains(rule["security-group"]["id"].text()) || rule["network"].text() == "0.0.0.0/0")
      return Reach::yes;
    // New machines' addresses are not known yet.
    return rule["network"].text().empty() ? Reach::no : Reach::unknown;
  }

  std::string defaultGroup_;
  const ReadSecurityGroup& read_;
  int port_ = 0;  // 0: a CNI of the user's own
  std::map<std::string, Json> groups_;
};

// Security groups do not filter these, and the CNI may have been set to use one.
bool sharePrivateNetwork(const MachineTemplate& one, const MachineTemplate& other) {
  const auto ours = idsIn(one.fields, "/privateNetworkIds");
  const auto theirs = idsIn(other.fields, "/privateNetworkIds");
  const std::string& vpc = valueOf(one.openFields, "/vpc/id");
  return std::ranges::find_first_of(ours, theirs) != ours.end() ||
         (!vpc.empty() && vpc == valueOf(other.openFields, "/vpc/id"));
}

}  // namespace

Result<Findings> checkSecurityGroups(JsonView cluster, const PoolSpec& spec, const std::vector<Pool>& old,
                                     const ReadSecurityGroup& read) {
  Network network(cluster, read);
  const Names groups = network.groupsOf(spec.machines);
  const std::string rules =
      fmt::format("a group that admits {} and TCP 10250 from its own members", network.tunnel());
  Findings findings;
  SNP_LET(amongNew, network.bothWays(groups, groups));
  if (amongNew == Reach::no) {
    findings.push_back(
        {codes::noSecurityGroup, "pool " + spec.name,
         fmt::format("{}, so its pods will look Ready but reach no other node",
                     groups.empty() ? "it has no security group"
                                    : "none of its security groups admits " + network.tunnel()),
         fmt::format("Give it {}.", rules), groupsInput});
  }
  for (const Pool& pool : old) {
    const Names oldGroups = network.groupsOf(pool.machines);
    if (pool.size == 0 || oldGroups == groups) continue;
    SNP_LET(across, network.bothWays(oldGroups, groups));
    // Machines that never reached each other lose nothing, and new ones are the only way to fix them.
    SNP_LET(amongOld, network.bothWays(oldGroups, oldGroups));
    if (across != Reach::no) {
      const bool hasPrivateNetwork = sharePrivateNetwork(spec.machines, spec.machines);
      if (amongNew != Reach::no || amongOld == Reach::no || hasPrivateNetwork) continue;
      findings.push_back({codes::nodesCannotTalk, "pool " + pool.name,
                          "its machines reach each other, and the new ones would not",
                          fmt::format("Give the pool {}.", rules), groupsInput});
      continue;
    }
    const bool isCertain = amongOld != Reach::no && !sharePrivateNetwork(pool.machines, spec.machines);
    findings.push_back(
        {isCertain ? codes::nodesCannotTalk : codes::nodesMayNotTalk, "pool " + pool.name,
         fmt::format("its machines and the new ones could not talk during the move: their security groups "
                     "do not admit {} from each other",
                     network.tunnel()),
         fmt::format(
             "Keep the old groups in the list for this rollout ({}), or let each group admit the other.",
             oldGroups.empty() ? "there are none" : valueOf(pool.machines.fields, "/securityGroupIds")),
         groupsInput});
  }
  return findings;
}

}  // namespace snp::exoscale
