#pragma once

#include "cloud/backend.h"

namespace snp::scaleway {

const Backend& backend();

}  // namespace snp::scaleway
