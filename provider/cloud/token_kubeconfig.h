#pragma once

#include <string>

#include "base/secret.h"

namespace snp {

// A kubeconfig that logs in with the token. With no authority, the system's count.
Secret tokenKubeconfig(const std::string& server, const std::string& authorityInBase64, const Secret& token);

}  // namespace snp
