#include "cloud/rest/signing_key.h"

#include <absl/strings/escaping.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include <array>
#include <nlohmann/json.hpp>
#include <vector>

namespace snp::rest {
namespace {

std::unique_ptr<BIO, decltype(&BIO_free)> readerOf(const std::string& bytes) {
  return {BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())), BIO_free};
}

}  // namespace

Result<SigningKey> SigningKey::parse(const std::string& bytes, const Secret& password) {
  // With no password at all, OpenSSL would ask on the terminal.
  std::string phrase = password.reveal();
  EVP_PKEY* key = nullptr;
  X509* certificate = nullptr;
  const std::unique_ptr<PKCS12, decltype(&PKCS12_free)> bundle(d2i_PKCS12_bio(readerOf(bytes).get(), nullptr),
                                                               PKCS12_free);
  if (bundle) {
    PKCS12_parse(bundle.get(), phrase.c_str(), &key, &certificate, nullptr);
  } else {
    key = PEM_read_bio_PrivateKey(readerOf(bytes).get(), nullptr, nullptr, phrase.data());
    certificate = PEM_read_bio_X509(readerOf(bytes).get(), nullptr, nullptr, phrase.data());
  }
  ERR_clear_error();
  SigningKey parsed;
  parsed.key_.reset(key, EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> owner(certificate, X509_free);
  if (key == nullptr || EVP_PKEY_is_a(key, "RSA") != 1)
    return fail(ErrorKind::denied, "it holds no RSA key in PEM or PKCS #12, or its password is wrong");

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  if (certificate != nullptr && X509_digest(certificate, EVP_sha1(), digest.data(), &length) == 1)
    parsed.thumbprint_.assign(digest.begin(), digest.begin() + length);
  return parsed;
}

Result<Secret> SigningKey::sign(Json header, const Json& claims) const {
  header.update({{"alg", "RS256"}, {"typ", "JWT"}});
  if (hasCertificate()) header["x5t"] = absl::WebSafeBase64Escape(thumbprint_);
  const std::string text =
      absl::WebSafeBase64Escape(jsonText(header)) + "." + absl::WebSafeBase64Escape(jsonText(claims));
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::vector<unsigned char> signature(static_cast<size_t>(EVP_PKEY_get_size(key_.get())));
  size_t length = signature.size();
  if (EVP_DigestSignInit(signer.get(), nullptr, EVP_sha256(), nullptr, key_.get()) != 1 ||
      EVP_DigestSignUpdate(signer.get(), text.data(), text.size()) != 1 ||
      EVP_DigestSignFinal(signer.get(), signature.data(), &length) != 1) {
    return fail(ErrorKind::denied, "OpenSSL cannot sign with the key");
  }
  return Secret(text + "." + absl::WebSafeBase64Escape(std::string(signature.begin(), signature.end())));
}

}  // namespace snp::rest
