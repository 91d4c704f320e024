#include "base/release.h"

namespace snp {

std::string releaseVersion() {
  return RELEASE_VERSION;
}

}  // namespace snp
