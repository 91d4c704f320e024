#pragma once

#include "kube/cluster.h"

namespace snp {

// One try of a request to a check's, a hook's or a notification's endpoint. `request.url` is put after the
// endpoint's own. The error says why no answer came. It may quote a server, so it is for the terminal only.
// It is `notFound` if the API server answers in the Service's place.
Result<HttpResponse> callEndpoint(Cluster& cluster, const Endpoint& endpoint, HttpRequest request,
                                  const Cancellation& stop);

// The text without the endpoint's path, query and password, which a server may echo.
std::string withoutAddress(const std::string& text, const Endpoint& endpoint);

}  // namespace snp
