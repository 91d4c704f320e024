#pragma once

#include <string>

#include "base/result.h"

namespace snp::terraform {

// A fresh key and its self-signed certificate for `localhost`. Neither is ever stored.
struct Certificate {
  static Result<Certificate> make();

  std::string keyPem;
  std::string pem;
  std::string der;
};

}  // namespace snp::terraform
