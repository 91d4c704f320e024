#include "cloud/eks/instance_types.h"
#include "cloud/eks/findings.h"

#include <algorithm>

namespace snp::eks {
namespace {

int64_t numberAt(const pugi::xml_node& node, const char* path) {
  return node.first_element_by_path(path).text().as_int();
}

// Each interface of the first network card keeps one address for itself, and two pods use the host's. A
// managed node group caps the result by the machine's size.
int64_t podLimitOf(const pugi::xml_node& type, int64_t cpus) {
  const int64_t onFirstCard = numberAt(type, "networkInfo/networkCards/item/maximumNetworkInterfaces");
  const int64_t interfaces =
      onFirstCard > 0 ? onFirstCard : numberAt(type, "networkInfo/maximumNetworkInterfaces");
  const int64_t addresses = numberAt(type, "networkInfo/ipv4AddressesPerInterface");
  if (interfaces <= 0 || addresses <= 0) return 0;
  return std::min<int64_t>(interfaces * (addresses - 1) + 2, cpus <= 30 ? 110 : 250);
}

bool isForArm(const std::string& image) {
  return image.find("_ARM_64") != std::string::npos;
}

bool hasGpuDrivers(const std::string& image) {
  return image.find("_NVIDIA") != std::string::npos || image.ends_with("_GPU");
}

}  // namespace

std::vector<InstanceType> instanceTypesIn(const pugi::xml_document& reply) {
  constexpr int64_t mebibyte = int64_t{1} << 20U;
  std::vector<InstanceType> types;
  for (const pugi::xml_node item : reply.document_element().child("instanceTypeSet").children("item")) {
    const auto textAt = [&](const char* path) {
      return std::string_view(item.first_element_by_path(path).child_value());
    };
    const int64_t cpus = numberAt(item, "vCpuInfo/defaultVCpus");
    types.push_back({.name = item.child_value("instanceType"),
                     .cpus = cpus,
                     .memory = numberAt(item, "memoryInfo/sizeInMiB") * mebibyte,
                     .arm = textAt("processorInfo/supportedArchitectures/item") == "arm64",
                     .nvidia = textAt("gpuInfo/gpus/item/manufacturer") == "NVIDIA",
                     .neuron = !item.child("neuronInfo").empty(),
                     .podLimit = podLimitOf(item, cpus)});
  }
  return types;
}

std::string imageFor(const InstanceType& type, const std::string& like) {
  const std::string processor = type.arm ? "ARM_64" : "x86_64";
  if (like.starts_with("WINDOWS") || like == "CUSTOM") return like;
  if (like.starts_with("BOTTLEROCKET")) {
    return "BOTTLEROCKET_" + processor + (type.nvidia ? "_NVIDIA" : "") +
           (like.ends_with("_FIPS") ? "_FIPS" : "");
  }
  return "AL2023_" + processor + (type.nvidia ? "_NVIDIA" : type.neuron ? "_NEURON" : "_STANDARD");
}

Findings checkImage(const std::vector<InstanceType>& types, const std::string& image,
                    const std::string& subject) {
  for (const InstanceType& type : types) {
    if (type.arm != types.front().arm) {
      return {{codes::imageMismatch, subject,
               fmt::format("{} and {} have different processors, and a node group has one image",
                           types.front().name, type.name),
               "Give each architecture a pool of its own.", "eks.instanceTypes"}};
    }
    if (image.empty() || image == "CUSTOM") continue;
    const bool cannotBoot = type.arm != isForArm(image);
    if (!cannotBoot && (!type.nvidia || hasGpuDrivers(image))) continue;
    return {{cannotBoot ? codes::imageMismatch : codes::noGpuDriver, subject,
             fmt::format("{} {} {}", image,
                         cannotBoot ? "is for another processor than" : "has no driver for the GPUs of",
                         type.name),
             fmt::format("Use {}, or leave amiType out.", imageFor(type, image)), "eks.amiType"}};
  }
  return {};
}

}  // namespace snp::eks
