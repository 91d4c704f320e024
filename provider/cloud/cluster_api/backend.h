#pragma once

#include "cloud/backend.h"

namespace snp::cluster_api {

const Backend& backend();

}  // namespace snp::cluster_api
