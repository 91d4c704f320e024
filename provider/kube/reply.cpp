#include "kube/reply.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "net/json_view.h"
#include "net/retry.h"

namespace snp {
namespace {

ErrorKind kindOf(int code, const ApiStatus& status) {
  if (status.deniedByAdmission() || code == 401 || code == 403) return ErrorKind::denied;
  if (code == 409 && !status.reason.empty()) return ErrorKind::conflict;
  if (code == 404) {
    // A proxy's 404, or the server's for a path that it does not serve, says nothing about an object.
    const bool unknownPath =
        status.objectName.empty() && status.says("could not find the requested resource");
    if (status.reason == "NotFound" && !unknownPath) return ErrorKind::notFound;
    return unknownPath ? ErrorKind::invalid : ErrorKind::unavailable;
  }
  return code < 400 || code == 410 || passingStatus(code) ? ErrorKind::unavailable : ErrorKind::invalid;
}

}  // namespace

ApiStatus ApiStatus::of(const HttpResponse& response) {
  const auto parsed = parseJson(response.body).value_or(Json());
  const JsonView body(parsed);
  if (body["kind"].text() != "Status") return {};
  const auto details = body["details"];
  ApiStatus status{body["reason"].text(), body["message"].text(), details["kind"].text(),
                   details["name"].text()};
  for (const auto cause : details["causes"].items()) {
    status.causes.push_back(cause["reason"].text());
    status.causeMessages.push_back(cause["message"].text());
  }
  return status;
}

bool ApiStatus::hasCause(std::string_view cause) const {
  return std::ranges::count(causes, cause) > 0;
}

bool ApiStatus::deniedByAdmission() const {
  return (says("admission webhook") && says("denied the request")) ||
         (says("ValidatingAdmissionPolicy") && says("denied request"));
}

Error errorOf(const HttpResponse& response, std::string_view doing) {
  const auto status = ApiStatus::of(response);
  std::string_view wayOn;
  if (response.status == 401 && !status.deniedByAdmission()) {
    wayOn = ". The kubeconfig's credentials are wrong or have expired";
  } else if (response.status == 404 && status.reason.empty()) {
    wayOn = ". Check the kubeconfig's server, and that the cluster serves this resource";
  }
  return {kindOf(response.status, status),
          fmt::format("could not {}: {}{}", doing, describeReply(response), wayOn)};
}

}  // namespace snp
