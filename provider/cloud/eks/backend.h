#pragma once

#include "cloud/backend.h"

namespace snp::eks {

const Backend& backend();

}  // namespace snp::eks
