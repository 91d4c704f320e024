#pragma once

#include <string>
#include <vector>

#include "cloud/backend.h"
#include "net/json.h"

// An adopted or imported pool can have settings that the program does not name, such as a private network.
// They are carried: kept in the state, in the shape of inputs, and applied until the program names them.
namespace snp {

// The settings of the machines among `found`, which are inputs that describe a pool.
Json machineSettingsIn(const Backend& backend, const Json& found);

// Those of the settings that the inputs do not name. An empty value names one too.
Json unnamedAmong(const Backend& backend, const Json& settings, const Json& inputs);

Json withCarried(Json inputs, const Json& carried);

// "exoscale.privateNetworkIds", "taints".
std::vector<std::string> pathsOf(const Json& carried);

}  // namespace snp
