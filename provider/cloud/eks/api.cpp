#include "cloud/eks/api.h"

#include <nlohmann/json.hpp>

namespace snp::eks {
namespace {

bool rejectsKey(const std::string& code) {
  return code.starts_with("ExpiredToken") || code == "RequestExpired" || code == "InvalidClientTokenId" ||
         code == "UnrecognizedClientException" || code == "InvalidSignatureException" ||
         code == "SignatureDoesNotMatch" || code == "AuthFailure";
}

Error errorOf(const Request& request, const HttpResponse& response, const Credentials& used) {
  const Refusal refusal = refusalIn(response);
  const std::string text = fmt::format("could not {}: {}", request.name, refusal.text);
  if (rejectsKey(refusal.code) || response.status == 401 || response.status == 403) {
    return {ErrorKind::denied,
            fmt::format("{}. The AWS credentials came from {}; check {}", text, used.source,
                        rejectsKey(refusal.code) ? "that they are current, and this machine's clock"
                                                 : "what their IAM policy allows")};
  }
  if (refusal.code.empty()) {
    return {ErrorKind::invalid, text + ". This is not how AWS answers: check the endpoint and any proxy"};
  }
  if (refusal.code == "ResourceNotFoundException") return {ErrorKind::notFound, text};
  return {refusal.code == "ResourceInUseException" ? ErrorKind::conflict : ErrorKind::invalid, text};
}

}  // namespace

Result<HttpResponse> Api::send(const Request& request) {
  for (bool first = true;; first = false) {
    SNP_LET(used, credentials());
    SNP_LET(response, wire_.send(request, &used));
    if (response.ok()) return std::move(response);
    if (!first || !rejectsKey(refusalIn(response).code)) return fail(errorOf(request, response, used));
    credentials_.discard();
  }
}

Result<Json> Api::ask(const Request& request) {
  SNP_LET(response, send(request));
  auto body = parseJsonObject(response.body.empty() ? "{}" : response.body);
  if (body) return body;
  const Error unexpected = wire_.unexpectedReply(request);
  return fail(unexpected.kind, "{}. It is {}", unexpected.message, body.error().message);
}

Result<pugi::xml_document> Api::askXml(const Request& request) {
  SNP_LET(response, send(request));
  return wire_.parseXml(request, response);
}

}  // namespace snp::eks
