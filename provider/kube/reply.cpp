#include "kube/reply.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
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
  // A mutating policy does not name its kind.
  const bool byPolicy = says("ValidatingAdmissionPolicy") || says("policy '");
  return deniedByWebhook() || (byPolicy && says("denied request"));
}

bool ApiStatus::deniedByWebhook() const {
  return says("admission webhook") && says("denied the request");
}

bool ApiStatus::deniedByBudget(int code) const {
  const bool spent = code == 429 && (hasCause("DisruptionBudget") || says("disruption budget"));
  const bool overrun = code == 403 && objectKind == "poddisruptionbudget";
  return spent || overrun;
}

std::string ApiStatus::wholeMessage() const {
  // What follows the first line is a diff of the pod's spec, whose variables can hold secrets.
  if (reason == "Invalid" && !deniedByAdmission()) return oneLine(message.substr(0, message.find('\n')));
  auto parts = causeMessages;
  std::erase_if(parts, [&](const std::string& part) { return says(part); });
  parts.insert(parts.begin(), message);
  return oneLine(join(parts, " "));
}

Error errorOf(const HttpResponse& response, std::string_view doing) {
  const auto status = ApiStatus::of(response);
  std::string_view wayOn;
  if (response.status == 401 && !status.deniedByAdmission()) {
    wayOn = ". The kubeconfig's credentials are wrong or have expired";
  } else if (response.status == 404 && status.reason.empty()) {
    wayOn = ". Check the kubeconfig's server, and that the cluster serves this resource";
  }
  const std::string reply = status.reason == "Invalid"
                                ? fmt::format("HTTP {}: {}", response.status, status.wholeMessage())
                                : describeReply(response);
  return {kindOf(response.status, status), fmt::format("could not {}: {}{}", doing, reply, wayOn)};
}

}  // namespace snp
