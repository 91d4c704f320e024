#pragma once

#include <optional>
#include <string>

#include "base/secret.h"
#include "base/time.h"
#include "net/http.h"
#include "net/url.h"

// AWS Signature Version 4.
namespace snp::eks {

struct Credentials {
  std::string keyId;
  Secret secret;
  Secret sessionToken;
  std::optional<WallTime> expiry;
  std::string source;  // for messages: `profile "prod"`
};

struct Signer {
  const Credentials& credentials;
  std::string service;
  std::string region;
  WallTime now;

  // Signs all of `headers`, and returns them with those that the signature adds. The URL has no query.
  HttpHeaders sign(const std::string& method, const Url& url, const Query& query, HttpHeaders headers,
                   const std::string& body) const;
  // A URL for a GET that carries its own signature, and must be sent with `headers`.
  std::string presign(const Url& url, Query query, HttpHeaders headers, Duration life) const;
};

// The bearer token for a cluster's API server, which has STS tell it who signed.
Secret clusterToken(const Signer& signer, const Url& sts, const std::string& clusterName);

}  // namespace snp::eks
