#pragma once

#include "cloud/backend.h"

namespace snp::gke {

const Backend& backend();

}  // namespace snp::gke
