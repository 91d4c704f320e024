#include "cloud/eks/signature.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"

namespace snp::eks {
namespace {

constexpr const char* algorithm = "AWS4-HMAC-SHA256";

// 20260101T000000Z
std::string stampOf(WallTime time) {
  std::string text = formatTime(time);
  std::erase_if(text, [](char c) { return c == '-' || c == ':'; });
  return text;
}

std::vector<std::string> scopeOf(const Signer& signer) {
  return {stampOf(signer.now).substr(0, 8), signer.region, signer.service, "aws4_request"};
}

std::string credentialOf(const Signer& signer) {
  return signer.credentials.keyId + "/" + join(scopeOf(signer), "/");
}

// As curl will send it.
std::string hostOf(const Url& url) {
  const bool usualPort = url.port.empty() || url.port == (url.scheme == "https" ? "443" : "80");
  return usualPort ? url.host : url.host + ":" + url.port;
}

std::string namesOf(const HttpHeaders& headers) {
  std::vector<std::string> names;
  for (const auto& header : headers) names.push_back(header.first);
  return join(names, ";");
}

// Header names are in lower case.
std::string signatureOf(const Signer& signer, const std::string& method, const Url& url, const Query& query,
                        const HttpHeaders& headers, const std::string& body) {
  // The path is escaped a second time.
  std::vector<std::string> segments = split(url.path, '/');
  std::ranges::transform(segments, segments.begin(), urlEscape);
  std::string lines;
  for (const auto& [name, value] : headers) lines += fmt::format("{}:{}\n", name, trim(value));
  const std::string request = join({method, join(segments, "/"), queryString(query).erase(0, 1), lines,
                                    namesOf(headers), toHex(sha256(body))},
                                   "\n");

  const std::vector<std::string> scope = scopeOf(signer);
  std::string key = "AWS4" + signer.credentials.secret.reveal();
  for (const auto& part : scope) key = hmacSha256(key, part);
  return toHex(hmacSha256(
      key, join({algorithm, stampOf(signer.now), join(scope, "/"), toHex(sha256(request))}, "\n")));
}

}  // namespace

HttpHeaders Signer::sign(const std::string& method, const Url& url, const Query& query, HttpHeaders headers,
                         const std::string& body) const {
  headers["host"] = hostOf(url);
  headers["x-amz-date"] = stampOf(now);
  if (!credentials.sessionToken.empty()) headers["x-amz-security-token"] = credentials.sessionToken.reveal();
  std::string authorization =
      fmt::format("{} Credential={}, SignedHeaders={}, Signature={}", algorithm, credentialOf(*this),
                  namesOf(headers), signatureOf(*this, method, url, query, headers, body));
  headers.erase("host");
  headers["authorization"] = std::move(authorization);
  return headers;
}

std::string Signer::presign(const Url& url, Query query, HttpHeaders headers, Duration life) const {
  headers["host"] = hostOf(url);
  query["X-Amz-Algorithm"] = algorithm;
  query["X-Amz-Credential"] = credentialOf(*this);
  query["X-Amz-Date"] = stampOf(now);
  query["X-Amz-Expires"] = std::to_string(life / 1s);
  query["X-Amz-SignedHeaders"] = namesOf(headers);
  if (!credentials.sessionToken.empty()) query["X-Amz-Security-Token"] = credentials.sessionToken.reveal();
  return fmt::format("{}{}{}&X-Amz-Signature={}", url.origin(), url.path, queryString(query),
                     signatureOf(*this, "GET", url, query, headers, ""));
}

Secret clusterToken(const Signer& signer, const Url& sts, const std::string& clusterName) {
  const std::string url = signer.presign(sts, {{"Action", "GetCallerIdentity"}, {"Version", "2011-06-15"}},
                                         {{"x-k8s-aws-id", clusterName}}, 60s);
  return Secret("k8s-aws-v1." + absl::WebSafeBase64Escape(url));
}

}  // namespace snp::eks
