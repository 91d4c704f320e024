#include "terraform/certificate.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

namespace snp::terraform {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

bool addExtension(X509* certificate, int kind, const char* text) {
  const Owned<X509_EXTENSION> extension(X509V3_EXT_nconf_nid(nullptr, nullptr, kind, text),
                                        X509_EXTENSION_free);
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

bool selfSign(X509* certificate, EVP_PKEY* key) {
  constexpr long day = 24L * 60 * 60;
  X509_NAME* name = X509_get_subject_name(certificate);
  const auto* host = reinterpret_cast<const unsigned char*>("localhost");
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -day) != nullptr &&
         X509_gmtime_adj(X509_getm_notAfter(certificate), 365 * day) != nullptr &&
         X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, host, -1, -1, 0) == 1 &&
         X509_set_issuer_name(certificate, name) == 1 && X509_set_pubkey(certificate, key) == 1 &&
         addExtension(certificate, NID_subject_alt_name, "DNS:localhost") &&
         addExtension(certificate, NID_basic_constraints, "critical,CA:TRUE") &&
         X509_sign(certificate, key, EVP_sha256()) > 0;
}

// Empty if writing fails.
template <class Write>
std::string written(const Write& write) {
  const Owned<BIO> memory(BIO_new(BIO_s_mem()), BIO_free_all);
  if (!memory || write(memory.get()) != 1) return "";
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &bytes);
  return {bytes, static_cast<size_t>(size)};
}

}  // namespace

Result<Certificate> Certificate::make() {
  const Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const Owned<X509> certificate(X509_new(), X509_free);
  if (key && certificate && selfSign(certificate.get(), key.get())) {
    Certificate made{written([&](BIO* out) {
                       return PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
                     }),
                     written([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); }),
                     written([&](BIO* out) { return i2d_X509_bio(out, certificate.get()); })};
    if (!made.keyPem.empty() && !made.pem.empty() && !made.der.empty()) return made;
  }
  return fail(ErrorKind::failed, "OpenSSL cannot make a certificate for the connection to Terraform");
}

}  // namespace snp::terraform
