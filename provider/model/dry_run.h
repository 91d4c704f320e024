#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "model/writes.h"

// A dry run gets the verdict of every admission plugin, policy and budget on a write, and changes nothing.
namespace snp {

// The creation of the pod that `owner` would start in place of `pod`.
struct Replacement {
  PodName pod;
  OwnerReference owner;
  bool checksConfig = false;  // also whether the ConfigMaps and Secrets of its template exist
};

struct Eviction {
  PodName pod;
};

using DryRun = std::variant<Replacement, Eviction, PodPatch, ReadinessPatch, NodePatch, Placeholder>;

struct DryRunAnswer {
  enum class Kind {
    notAsked,
    notPermitted,  // the role may not make that request
    noVerdict,     // the server did not answer, or the object has gone
    allowed,
    refused,
    refusedByWebhook,
    webhookIsDown,
    overQuota,
    overBudget,
  };
  Kind kind = Kind::notAsked;
  std::string message;  // the server's
  // Of a replacement that was made from a template and allowed: its spec, with what admission has added.
  std::shared_ptr<const PodSpec> admitted;
  std::vector<std::string> missingConfig;  // "Secret db-password", "key url of ConfigMap shop"
  bool mayNotReadConfig = false;

  bool isRefusal() const { return kind == Kind::refused || kind == Kind::refusedByWebhook; }
};

}  // namespace snp
