#pragma once

#include "kube/cluster.h"

namespace snp {

// One try of a request to a check's, a hook's or a notification's endpoint. `request.url` is put after the
// endpoint's own. The error says why no answer came, and never quotes the URL, which may be secret.
Result<HttpResponse> callEndpoint(Cluster& cluster, const Endpoint& endpoint, HttpRequest request,
                                  const Cancellation& stop);

}  // namespace snp
