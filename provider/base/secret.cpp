#include "base/secret.h"

#include <mutex>
#include <set>

namespace snp {
namespace {

// Hiding shorter texts would garble ordinary words and numbers, and so give them away.
constexpr size_t shortestHidden = 6;

struct LongestFirst {
  bool operator()(const std::string& a, const std::string& b) const {
    return a.size() != b.size() ? a.size() > b.size() : a < b;
  }
};

struct KnownSecrets {
  std::mutex mutex;
  std::set<std::string, LongestFirst> texts;
};

KnownSecrets& knownSecrets() {
  static KnownSecrets known;
  return known;
}

}  // namespace

Secret::Secret(std::string text) : text_(std::move(text)) {
  if (text_.size() < shortestHidden) return;
  const std::lock_guard lock(knownSecrets().mutex);
  knownSecrets().texts.insert(text_);
}

std::string redact(std::string text) {
  constexpr std::string_view mask = "[secret]";
  const std::lock_guard lock(knownSecrets().mutex);
  for (const auto& secret : knownSecrets().texts) {
    for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + mask.size())) {
      text.replace(at, secret.size(), mask);
    }
  }
  return text;
}

}  // namespace snp
