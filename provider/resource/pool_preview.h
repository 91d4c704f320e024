#pragma once

#include <string>

#include "resource/pool_state.h"
#include "resource/resource.h"

// What a SafeNodePool's preview tells the user.
namespace snp {

// Whether the preflight can run on these checked inputs.
bool previewable(const Json& inputs, bool creating);
// What can be said without it.
PoolPreview guessPreview(const Backends& backends, const std::optional<PoolRecord>& from, const Json& inputs,
                         const std::string& name);
// Fails on blockers.
Result<> announce(const PoolPreview& preview, const std::string& name, const EngineCall& call);

}  // namespace snp
