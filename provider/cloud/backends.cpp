#include "cloud/backend.h"
#include "cloud/exoscale/backend.h"

namespace snp {

const std::vector<const Backend*>& backends() {
  static const std::vector<const Backend*> all = {&exoscale::backend()};
  return all;
}

}  // namespace snp
