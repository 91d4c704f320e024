#pragma once

#include "cloud/backend.h"

namespace snp::exoscale {

const Backend& backend();

}  // namespace snp::exoscale
