#include <algorithm>
#include <nlohmann/json.hpp>

#include "cloud/eks/eks.h"
#include "cloud/token_kubeconfig.h"

namespace snp::eks {
namespace {

pugi::xml_node groupsIn(const pugi::xml_document& document) {
  return document.document_element().child("DescribeAutoScalingGroupsResult").child("AutoScalingGroups");
}

}  // namespace

// A cluster goes by its name, so another account may well have one of the same name, without our groups.
Result<Caller> Eks::caller() {
  SNP_LET(credentials, api_->credentials());
  const std::lock_guard lock(mutex_);
  if (!caller_ || caller_->keyId != credentials.keyId) {
    const Request request =
        formRequest("ask AWS whose credentials these are", stsService, "GetCallerIdentity", {});
    SNP_LET(reply, api_->askXml(request));
    const std::string id = reply.document_element().child("GetCallerIdentityResult").child_value("Account");
    if (id.empty()) return fail(api_->wire().unexpectedReply(request));
    caller_ = Caller{id, credentials.keyId};
  }
  if (caller_->knownToDifferFrom(options_.recordedAccount)) {
    return fail(ErrorKind::denied,
                "the credentials from {} belong to AWS account {}, but this pool was made in {}. Use that "
                "account's credentials, or remove the resource from the state",
                credentials.source, caller_->accountId,
                options_.recordedAccount.substr(options_.recordedAccount.find(':') + 1));
  }
  return *caller_;
}

Result<std::string> Eks::account() {
  SNP_LET(who, caller());
  return who.fingerprint();
}

Result<Json> Eks::askOfCluster(const Request& request) {
  SNP_LET(who, caller());
  auto reply = api_->ask(request);
  if (!failedWith(reply, ErrorKind::notFound)) return reply;
  SNP_LET(credentials, api_->credentials());
  const std::string missing =
      fmt::format("EKS cluster \"{}\" was not found in {} of account {}, with the credentials from {}",
                  options_.clusterName, api_->wire().region(), who.accountId, credentials.source);
  if (who.trustsNotFound(options_.recordedAccount)) return fail(Error{ErrorKind::notFound, missing});
  return fail(ErrorKind::denied, "{}. Check eks.clusterName, eks.region and the account", missing);
}

std::string Eks::groupsPath() const {
  return "/clusters/" + urlEscape(options_.clusterName) + "/node-groups";
}

Result<Json> Eks::cluster() {
  const Request request{"read EKS cluster " + options_.clusterName,
                        "/clusters/" + urlEscape(options_.clusterName)};
  SNP_LET(reply, askOfCluster(request));
  if (!member(reply, "cluster").is_object()) return fail(api_->wire().unexpectedReply(request));
  return member(reply, "cluster");
}

Result<Version> Eks::controlPlaneVersion() {
  SNP_LET(found, cluster());
  if (const auto version = Version::parse(JsonView(found)["version"].text())) return *version;
  return fail(ErrorKind::unavailable, "EKS cluster {} gives no readable version", options_.clusterName);
}

Result<Secret> Eks::mintKubeconfig() {
  SNP_LET(found, cluster());
  if (JsonView(found)["endpoint"].text().empty()) {
    return fail(ErrorKind::unavailable, "EKS cluster {} has no endpoint; its status is {}",
                options_.clusterName, JsonView(found)["status"].text());
  }
  const Wire& wire = api_->wire();
  SNP_LET(credentials, api_->credentials());
  SNP_LET(sts, wire.endpointOf(stsService));
  const Secret token =
      clusterToken({credentials, stsService.name, wire.region(), wire.context().clock.wallNow()}, sts,
                   options_.clusterName);
  return tokenKubeconfig(JsonView(found)["endpoint"].text(),
                         JsonView(found)["certificateAuthority"]["data"].text(), token);
}

Result<std::vector<std::string>> Eks::groupNames() {
  Request request{"list the node groups of " + options_.clusterName, groupsPath()};
  std::vector<std::string> names;
  for (Names tokens;;) {
    SNP_LET(page, askOfCluster(request));
    if (!member(page, "nodegroups").is_array()) break;
    for (auto& name : JsonView(page)["nodegroups"].texts()) {
      if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
    }
    const std::string& next = JsonView(page)["nextToken"].text();
    if (next.empty()) return names;
    if (!tokens.insert(next).second) break;
    request.query["nextToken"] = next;
  }
  return fail(api_->wire().unexpectedReply(request));
}

Result<Json> Eks::nodegroup(const std::string& name) {
  const Request request{"read node group " + name, groupsPath() + "/" + urlEscape(name)};
  SNP_LET(reply, api_->ask(request));
  const Json& found = member(reply, "nodegroup");
  if (JsonView(found)["nodegroupName"].text() != name || JsonView(found)["nodegroupArn"].text().empty() ||
      !JsonView(found)["scalingConfig"]["desiredSize"].wholeNumber()) {
    return fail(api_->wire().unexpectedReply(request));
  }
  return found;
}

Result<Json> Eks::sameNodegroup(const Pool& pool) {
  SNP_TRY(caller());
  auto found = nodegroup(pool.name);
  if (found && JsonView(*found)["nodegroupArn"].text() != valueOf(pool.outputs, arnOutput)) {
    return fail(ErrorKind::notFound, "node group {} is gone, and another has taken its name", pool.name);
  }
  return found;
}

Result<std::vector<Pool>> Eks::pools() {
  SNP_LET(names, groupNames());
  std::vector<Pool> pools;
  for (const auto& name : names) {
    const auto found = nodegroup(name);
    if (failedWith(found, ErrorKind::notFound)) continue;
    if (!found) return fail(found.error());
    SNP_LET(pool, poolOf(options_.clusterName, *found, options_.declared));
    SNP_LET(size, presentSize(pool, pool.size));
    pool.size = size;
    pools.push_back(std::move(pool));
  }
  return pools;
}

Result<pugi::xml_document> Eks::scalingGroupOf(const Pool& pool) {
  const std::string& name = valueOf(pool.outputs, scalingGroupOutput);
  // With no name, the call would describe every group of the account.
  if (name.empty()) return pugi::xml_document();
  const Request request =
      formRequest("read the Auto Scaling group of node group " + pool.name, autoScalingService,
                  "DescribeAutoScalingGroups", {{"AutoScalingGroupNames.member.1", name}});
  SNP_LET(reply, api_->askXml(request));
  const pugi::xml_node group = groupsIn(reply).child("member");
  if (groupsIn(reply).empty() || (!group.empty() && group.child_value("AutoScalingGroupName") != name)) {
    return fail(api_->wire().unexpectedReply(request));
  }
  return std::move(reply);
}

Result<int> Eks::presentSize(const Pool& pool, int desiredSize) {
  SNP_LET(reply, scalingGroupOf(pool));
  return groupsIn(reply).child("member").child("DesiredCapacity").text().as_int(desiredSize);
}

Result<std::vector<Machine>> Eks::machines(const Pool& pool) {
  SNP_LET(reply, scalingGroupOf(pool));
  const pugi::xml_node group = groupsIn(reply).child("member");
  if (group.empty() && pool.state == PoolState::running && pool.problem.empty()) {
    return fail(ErrorKind::unavailable,
                "node group {} is active, but AWS shows no Auto Scaling group for it. Try again", pool.name);
  }
  std::vector<Machine> machines;
  for (const pugi::xml_node instance : group.child("Instances").children("member")) {
    const std::string_view state = instance.child_value("LifecycleState");
    Machine machine{.id = instance.child_value("InstanceId"), .leaving = state.starts_with("Terminat")};
    if (machine.id.empty())
      return fail(ErrorKind::unavailable, "AWS lists a machine of {} with no id", pool.name);
    machines.push_back(std::move(machine));
  }
  return machines;
}

// Controllers register single nodes or pods, and follow them. What is attached to the group goes with it.
Result<std::vector<BalancerTarget>> Eks::balancers() {
  SNP_LET(all, pools());
  std::vector<BalancerTarget> targets;
  for (const auto& pool : all) {
    SNP_LET(reply, scalingGroupOf(pool));
    for (const char* list : {"TargetGroupARNs", "LoadBalancerNames"}) {
      for (const pugi::xml_node entry : groupsIn(reply).child("member").child(list).children("member")) {
        targets.push_back({.name = entry.child_value(), .poolId = pool.id});
      }
    }
  }
  return targets;
}

}  // namespace snp::eks
