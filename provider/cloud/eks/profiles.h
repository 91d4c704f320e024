#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/labels.h"

namespace snp::eks {

// Each profile's settings, by its name.
using Profiles = std::map<std::string, Labels, std::less<>>;

// From the config file and the credentials file, which wins. Either may be absent.
Result<Profiles> readProfiles();

// Splits a `credential_process` as a shell would, with no expansion.
Result<std::vector<std::string>> splitCommand(std::string_view line);

}  // namespace snp::eks
