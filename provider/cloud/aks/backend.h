#pragma once

#include "cloud/backend.h"

namespace snp::aks {

const Backend& backend();

}  // namespace snp::aks
