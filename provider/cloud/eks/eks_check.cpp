#include <algorithm>

#include "cloud/eks/eks.h"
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

Resources capacityOf(const pugi::xml_node& type) {
  constexpr int64_t mebibyte = int64_t{1} << 20U;
  return {{"cpu", int64_t{type.first_element_by_path("vCpuInfo/defaultVCpus").text().as_int()} * 1000},
          {"memory", type.first_element_by_path("memoryInfo/sizeInMiB").text().as_int() * mebibyte}};
}

// A node may be of any of the types, so only the least of each resource is certain.
void addTypes(NodeForecast& forecast, const pugi::xml_node& types) {
  for (const pugi::xml_node type : types.children("item")) {
    for (const auto& [name, amount] : capacityOf(type)) {
      if (amount <= 0) continue;
      int64_t& least = forecast.capacity.try_emplace(name, amount).first->second;
      least = std::min(least, amount);
    }
    const std::string_view processor =
        type.first_element_by_path("processorInfo/supportedArchitectures/item").child_value();
    if (processor.empty()) continue;
    forecast.labels["kubernetes.io/arch"] = forecast.labels["beta.kubernetes.io/arch"] =
        processor == "arm64" ? "arm64" : "amd64";
  }
}

}  // namespace

Result<Findings> Eks::check(const PoolSpec& spec, const ExtraCapacity& extra) {
  SNP_LET(names, groupNames());
  Findings findings;
  if (extra.extraPools == 0) return findings;
  const auto block = [&](const char* code, std::string cause, std::string wayOn, const char* input) {
    findings.push_back(
        {Severity::blocker, code, "pool " + spec.name, std::move(cause), std::move(wayOn), input});
  };
  if (spec.name.size() > longestNameWithSuffix && std::ranges::find(names, spec.name) != names.end()) {
    block("name-too-long", "a second node group needs a suffix, and EKS allows 63 characters",
          fmt::format("Use a name of at most {} characters.", longestNameWithSuffix), "name");
  }
  const auto require = [&](const Result<pugi::xml_document>& reply, const char* code,
                           const char* input) -> Result<> {
    if (reply) return {};
    if (!failedWith(reply, ErrorKind::invalid)) return fail(reply.error());
    block(code, reply.error().message, fmt::format("Check {} and the region.", input), input);
    return {};
  };
  SNP_TRY(require(describeTypes(*api_, spec), "instance-type-unknown", "eks.instanceTypes"));
  SNP_TRY(require(describeSubnets(*api_, spec), "subnet-unknown", "eks.subnetIds"));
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
  addTypes(forecast, types.document_element().child("instanceTypeSet"));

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
