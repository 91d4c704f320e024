#include "cloud/eks/wire.h"

#include "base/text.h"
#include "cloud/names.h"
#include "net/user_file.h"

namespace snp::eks {
namespace {

// The query APIs throttle with a 400.
bool passing(const HttpResponse& response) {
  return passingStatus(response.status) ||
         (response.status == 400 && refusalIn(response).code.starts_with("Throttling"));
}

}  // namespace

Request formRequest(std::string name, const Service& service, const std::string& action, Query parameters) {
  parameters["Version"] = service.version;
  const std::string body = "Action=" + action + "&" + queryString(parameters).substr(1);
  return {std::move(name), "/", "POST", body, {}, service};
}

Refusal refusalIn(const HttpResponse& response) {
  HttpResponse plain = response;
  std::string code;
  pugi::xml_document document;
  if (const auto header = response.headers.find("x-amzn-errortype"); header != response.headers.end()) {
    code = header->second.substr(0, header->second.find(':'));
  } else if (document.load_buffer(response.body.data(), response.body.size())) {
    const pugi::xml_node root = document.document_element();
    const pugi::xml_node error =
        root.child("Errors").empty() ? root.child("Error") : root.child("Errors").first_child();
    code = error.child_value("Code");
    if (!code.empty()) plain.body = error.child_value("Message");
  }
  return {code, describeReply(plain) + (code.empty() ? "" : fmt::format(" ({:.80})", code))};
}

Result<Url> Wire::endpointOf(const Service& service) const {
  if (!isHostLabel(region_)) {
    return fail(ErrorKind::invalid, "eks.region must be a region's name, such as eu-central-1");
  }
  const char* variable =
      environmentVariable(service.variable).empty() ? "AWS_ENDPOINT_URL" : service.variable;
  std::string text = environmentVariable(variable);
  if (text.empty()) {
    text = fmt::format("https://{}.{}.amazonaws.com{}", service.name, region_,
                       region_.starts_with("cn-") ? ".cn" : "");
  }
  auto url = Url::parse(text);
  if (!url || !url->query.empty() || (url->scheme != "https" && !url->loopback())) {
    return fail(ErrorKind::invalid, "{} must be an https URL with no query; http is only for loopback",
                variable);
  }
  return std::move(*url);
}

Result<HttpResponse> Wire::send(const Request& request, const Credentials* credentials) const {
  SNP_LET(url, endpointOf(request.service));
  while (url.path.ends_with('/')) url.path.pop_back();
  url.path += request.path;
  HttpHeaders headers;
  if (!request.body.empty()) {
    headers["content-type"] =
        request.body.starts_with("Action=") ? "application/x-www-form-urlencoded" : "application/json";
  }
  // The other services take a POST for a question too, and we only ask them questions.
  const bool writes = std::string_view(request.service.name) == eksService.name && request.method != "GET";
  const auto attempt = [&](Duration timeout) {
    HttpRequest http{request.method, url.origin() + url.path + queryString(request.query), headers,
                     request.body, timeout};
    if (credentials != nullptr) {
      http.headers = Signer{*credentials, request.service.name, region_, context_.clock.wallNow()}.sign(
          request.method, url, request.query, headers, request.body);
    }
    const auto send = [&] { return transport_->send(http); };
    return writes ? sendWrite(context_, send) : send();
  };
  RetryPolicy policy = RetryPolicy::of(context_);
  policy.singleTry = request.singleTry;
  return sendWithRetries(context_, policy, {request.name, Idempotency::repeatable, passing}, attempt);
}

Error Wire::unexpectedReply(const Request& request) const {
  return {
      ErrorKind::unavailable,
      fmt::format("could not {}: the reply from {} is not what AWS sends. Check the endpoint and any proxy",
                  request.name, endpointOf(request.service).value_or(Url{}).origin())};
}

Result<pugi::xml_document> Wire::parseXml(const Request& request, const HttpResponse& response) const {
  const size_t start = request.body.find('=') + 1;
  const std::string action = request.body.substr(start, request.body.find('&') - start);
  pugi::xml_document document;
  if (!document.load_buffer(response.body.data(), response.body.size()) ||
      document.document_element().name() != action + "Response") {
    return fail(unexpectedReply(request));
  }
  return document;
}

}  // namespace snp::eks
