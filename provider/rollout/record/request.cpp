#include "rollout/record/request.h"

#include "plan/other_rollouts.h"

namespace snp {

std::optional<Request> parseRequest(const std::string& text) {
  for (const Request request : {Request::pause, Request::promote, Request::abort}) {
    if (text.substr(0, text.find(' ')) == nameOf(request)) return request;
  }
  return std::nullopt;
}

Result<> sendRequest(Cluster& cluster, const std::string& lineage, Request request, WallTime now) {
  constexpr int mostConflicts = 10;
  for (int conflicts = 0;; ++conflicts) {
    SNP_LET(document, cluster.readDocument(objectNameOf(lineage)));
    if (!document) return fail(ErrorKind::notFound, "its record in kube-system is gone.");
    document->data[requestKey] = fmt::format("{} {}", nameOf(request), formatMicroTime(now));
    const auto written = cluster.writeDocument(*document);
    if (written) return {};
    if (!failedWith(written, ErrorKind::conflict) || conflicts == mostConflicts) return fail(written.error());
  }
}

}  // namespace snp
