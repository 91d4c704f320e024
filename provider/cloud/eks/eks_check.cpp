#include <algorithm>
#include <nlohmann/json.hpp>

#include "cloud/eks/eks.h"
#include "cloud/eks/findings.h"
#include "cloud/eks/instance_types.h"
#include "cloud/fields.h"
#include "model/keys.h"

namespace snp::eks {
namespace {

constexpr size_t longestNameWithSuffix = 57;

// Empty where EC2 may not be asked: EKS itself still checks the write. `invalid`: there is no such thing.
Result<pugi::xml_document> describe(Api& api, const char* action, const char* key,
                                    const std::vector<std::string>& ids) {
  if (ids.empty()) return pugi::xml_document();
  Query parameters;
  for (const auto& id : ids) parameters.emplace(fmt::format("{}.{}", key, parameters.size() + 1), id);
  auto reply = api.askXml(formRequest("look them up in EC2", ec2Service, action, std::move(parameters)));
  if (failedWith(reply, ErrorKind::denied)) return pugi::xml_document();
  return reply;
}

Result<pugi::xml_document> describeTypes(Api& api, const PoolSpec& spec) {
  return describe(api, "DescribeInstanceTypes", "InstanceType", instanceTypesIn(spec.machines));
}

Result<pugi::xml_document> describeSubnets(Api& api, const PoolSpec& spec) {
  return describe(api, "DescribeSubnets", "SubnetId", subnetsIn(spec.machines));
}

// A node may be of any of the types, so only the least of each resource is certain.
void addTypes(NodeForecast& forecast, const std::vector<InstanceType>& types) {
  for (const InstanceType& type : types) {
    for (const auto& [name, amount] :
         Resources{{"cpu", type.cpus * 1000}, {"memory", type.memory}, {"pods", type.podLimit}}) {
      if (amount <= 0) continue;
      int64_t& least = forecast.capacity.try_emplace(name, amount).first->second;
      least = std::min(least, amount);
    }
    if (!type.nvidia) forecast.capacity["nvidia.com/gpu"] = 0;
    forecast.labels["kubernetes.io/arch"] = forecast.labels["beta.kubernetes.io/arch"] =
        type.arm ? "arm64" : "amd64";
  }
}

// Bottlerocket numbers its releases by itself. The others start with their Kubernetes version.
Findings checkRelease(const PoolSpec& spec, const Version& controlPlane) {
  const std::string release = textIn(spec.machines.openFields, "/releaseVersion");
  const auto runs = Version::parse(release.substr(0, release.find('-')));
  if (!runs || textIn(spec.machines.openFields, "/amiType").starts_with("BOTTLEROCKET")) return {};
  // The same run may be about to upgrade the cluster.
  const int minor = std::max(controlPlane.minorNumber, spec.version ? spec.version->minorNumber : 0);
  if (runs->minorNumber == minor) return {};
  return {{codes::imageMismatch, "pool " + spec.name,
           fmt::format("release {} is not for Kubernetes 1.{}, which a new node group gets", release, minor),
           "Set a release of that version, or leave releaseVersion out.", "eks.releaseVersion"}};
}

}  // namespace

// EKS itself would take the x86 image with no drivers, whatever the type.
Result<PoolSpec> Eks::withSuitableImage(PoolSpec spec) {
  const std::string carried = textIn(spec.machines.openFields, "/amiType");
  const bool templateMayHaveImage =
      spec.machines.fields.contains("/launchTemplate/version") && carried.empty();
  if (options_.declared.namesImage() || templateMayHaveImage) return spec;
  SNP_LET(reply, describeTypes(*api_, spec));
  if (const auto types = instanceTypesIn(reply); !types.empty())
    setField(spec.machines.openFields, "/amiType", imageFor(types.front(), carried));
  return spec;
}

Result<Findings> Eks::check(const PoolSpec& spec, const ExtraCapacity& extra) {
  SNP_LET(names, groupNames());
  Findings findings;
  if (extra.extraPools == 0) return findings;
  const auto block = [&](FindingCode code, std::string cause, std::string wayOn, const char* input) {
    findings.push_back({code, "pool " + spec.name, std::move(cause), std::move(wayOn), input});
  };
  if (spec.name.size() > longestNameWithSuffix && std::ranges::find(names, spec.name) != names.end()) {
    block(codes::nameTooLong, "a second node group needs a suffix, and EKS allows 63 characters",
          fmt::format("Use a name of at most {} characters.", longestNameWithSuffix), "name");
  }
  const auto require = [&](const Result<pugi::xml_document>& reply, FindingCode code,
                           const char* input) -> Result<> {
    if (reply) return {};
    if (!failedWith(reply, ErrorKind::invalid)) return fail(reply.error());
    block(code, reply.error().message, fmt::format("Check {} and the region.", input), input);
    return {};
  };
  const auto types = describeTypes(*api_, spec);
  SNP_TRY(require(types, codes::instanceTypeUnknown, "eks.instanceTypes"));
  const std::string image =
      options_.declared.namesImage() ? textIn(spec.machines.openFields, "/amiType") : "";
  if (types)
    std::ranges::move(checkImage(instanceTypesIn(*types), image, "pool " + spec.name),
                      std::back_inserter(findings));
  if (spec.machines.openFields.contains("/releaseVersion")) {
    SNP_LET(controlPlane, controlPlaneVersion());
    std::ranges::move(checkRelease(spec, controlPlane), std::back_inserter(findings));
  }
  SNP_TRY(require(describeSubnets(*api_, spec), codes::subnetUnknown, "eks.subnetIds"));
  return findings;
}

Result<NodeForecast> Eks::forecast(const PoolSpec& spec) {
  NodeForecast forecast;
  forecast.perPoolLabels = {nodegroupLabel};
  const std::string& capacityType = valueOf(spec.machines.fields, "/capacityType");
  forecast.labels["eks.amazonaws.com/capacityType"] =
      capacityType.empty() ? "ON_DEMAND" : capacityType.substr(1, capacityType.size() - 2);
  if (const auto names = instanceTypesIn(spec.machines); names.size() == 1) {
    forecast.labels[keys::instanceType] = forecast.labels["beta.kubernetes.io/instance-type"] = names.front();
  }
  SNP_LET(types, describeTypes(*api_, spec));
  addTypes(forecast, instanceTypesIn(types));
  SNP_LET(groups, pools());
  for (const Pool& group : groups) {
    if (group.logicalName != spec.logicalName && group.name != spec.name) continue;
    // An old type may be one that EC2 no longer offers.
    const auto old =
        describe(*api_, "DescribeInstanceTypes", "InstanceType", instanceTypesIn(group.machines));
    for (const InstanceType& type : old ? instanceTypesIn(*old) : std::vector<InstanceType>{})
      forecast.usualPodLimits[type.name] = type.podLimit;
  }

  SNP_LET(subnets, describeSubnets(*api_, spec));
  Names zones;
  for (const pugi::xml_node subnet : subnets.document_element().child("subnetSet").children("item")) {
    zones.emplace(subnet.child_value("availabilityZone"));
  }
  zones.erase("");
  forecast.zones.assign(zones.begin(), zones.end());
  return forecast;
}

}  // namespace snp::eks
