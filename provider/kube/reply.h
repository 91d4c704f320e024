#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "net/http.h"
#include "net/json.h"

namespace snp {

inline constexpr std::string_view failedWebhookCall = "failed calling webhook";

// What an error reply says. All empty unless its body is a Kubernetes Status.
struct ApiStatus {
  std::string reason;
  std::string message;
  std::string objectKind;
  std::string objectName;
  std::vector<std::string> causes;  // their reasons
  std::vector<std::string> causeMessages;

  static ApiStatus of(const HttpResponse& response);

  bool hasCause(std::string_view cause) const;
  bool says(std::string_view words) const { return message.find(words) != std::string::npos; }
  // A webhook or an admission policy picks its own code, so the code then means nothing.
  bool deniedByAdmission() const;
  bool deniedByWebhook() const;
  bool deniedByBudget(int code) const;
  // With the causes that it does not repeat, on one line.
  std::string wholeMessage() const;
};

// `doing` is a verb and a resource: "list pods".
Error errorOf(const HttpResponse& response, std::string_view doing);

}  // namespace snp
