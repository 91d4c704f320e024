#pragma once

#include <string>
#include <vector>

#include "cloud/backend.h"

// Between the `eks` block, our model, and the API's node group.
namespace snp::eks {

inline constexpr const char* nodegroupLabel = "eks.amazonaws.com/nodegroup";
inline constexpr const char* arnOutput = "nodeGroupArn";
inline constexpr const char* scalingGroupOutput = "autoScalingGroupName";

// What the block says that a PoolSpec does not keep.
struct Declared {
  // Values that EKS fills in are hidden where the block leaves them to it, so that dropping one from the
  // program, or importing a group, replaces nothing.
  Names hiddenFields;
  std::vector<std::string> typeOrder;  // EKS prefers the first
  bool hasOwnDiskSize = false;         // other than the default of the image that it names, or of Linux

  static Declared by(JsonView block);
  bool namesImage() const { return !hiddenFields.contains("/amiType"); }
};

BlockFields fieldsOfBlock(JsonView block);
Fields fieldsOfBounds(int least, int most);
// Empty if a launch template may name the type.
std::vector<std::string> instanceTypesIn(const MachineTemplate& machines);
std::vector<std::string> subnetsIn(const MachineTemplate& machines);

Result<Pool> poolOf(const std::string& clusterName, JsonView nodegroup, const Declared& declared);
// The user's tags and our marks.
Labels tagsOf(const Fields& liveFields, const PoolMarks& marks);

// The bodies of the calls, without their tokens.
Json creationOf(const PoolSpec& spec, const PoolMarks& marks, const Declared& declared);
// Empty if there is nothing to change. It never changes the size, so its bounds always hold `size`.
Json configChangeOf(const Pool& present, const Pool& wanted, int size);

}  // namespace snp::eks
