#include "cloud/backend.h"
#include "cloud/cluster_api/backend.h"
#include "cloud/eks/backend.h"
#include "cloud/exoscale/backend.h"
#include "cloud/hypershift/backend.h"

namespace snp {

const std::vector<const Backend*>& backends() {
  static const std::vector<const Backend*> all = {&exoscale::backend(), &eks::backend(),
                                                  &cluster_api::backend(), &hypershift::backend()};
  return all;
}

}  // namespace snp
