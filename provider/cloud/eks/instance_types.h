#pragma once

#include <pugixml.hpp>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/pool.h"

namespace snp::eks {

// As EC2 describes it. What it leaves out is zero.
struct InstanceType {
  std::string name;
  int64_t cpus = 0;
  int64_t memory = 0;
  bool arm = false;
  bool nvidia = false;  // it has such GPUs
  bool neuron = false;
  int64_t podLimit = 0;  // with the VPC CNI's default settings
};

std::vector<InstanceType> instanceTypesIn(const pugi::xml_document& reply);

// The `amiType` that suits the type, of the same family as `like`: by default, Amazon Linux 2023.
std::string imageFor(const InstanceType& type, const std::string& like);
// `image` is the declared `amiType`, or empty.
Findings checkImage(const std::vector<InstanceType>& types, const std::string& image,
                    const std::string& subject);

}  // namespace snp::eks
