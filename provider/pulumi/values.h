#pragma once

#include <google/protobuf/struct.pb.h>

#include <string>
#include <vector>

#include "net/printable.h"
#include "plugin/valid_utf8.h"
#include "resource/value.h"

// Between Pulumi's property values and ours.
namespace snp::pulumi {

using Struct = google::protobuf::Struct;

// An object, and which of its parts are secret.
struct Properties {
  Json value = Json::object();
  Names secrets;  // JSON pointers

  // Whether a secret lies at, above or below the pointer.
  bool touchesSecret(const std::string& pointer) const;
  void markSecret(const std::string& key);
  // Has redact() hide the secret texts from now on.
  void teachSecrets() const;
};

Properties decode(const Struct& message);
// A secret within a part that is no longer a list or object makes all of that part secret.
Struct encode(const Properties& properties);

}  // namespace snp::pulumi
