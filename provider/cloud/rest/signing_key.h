#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>

#include "base/result.h"
#include "base/secret.h"
#include "net/json.h"

namespace snp::rest {

// An RSA key that signs JSON Web Tokens.
class SigningKey {
 public:
  // Reads PEM or PKCS #12. No error quotes it.
  static Result<SigningKey> parse(const std::string& bytes, const Secret& password = {});

  // With RS256. If the key came with a certificate, the header has its thumbprint.
  Result<Secret> sign(Json header, const Json& claims) const;
  bool hasCertificate() const { return !thumbprint_.empty(); }

 private:
  std::shared_ptr<EVP_PKEY> key_;
  std::string thumbprint_;
};

}  // namespace snp::rest
