#pragma once

#include "cloud/backend.h"

namespace snp::hypershift {

const Backend& backend();

}  // namespace snp::hypershift
