#include "model/endpoint.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/text.h"

namespace snp {
namespace {

bool isName(const std::string& text) {
  return !text.empty() && std::ranges::all_of(text, [](char letter) {
    return absl::ascii_islower(letter) || absl::ascii_isdigit(letter) || letter == '-';
  });
}

// Dots could lead out of the proxy, to the API server's own paths.
bool isPlainPath(std::string_view path) {
  return std::ranges::all_of(path, absl::ascii_isgraph) && path.find("..") == std::string_view::npos &&
         lowerCase(path).find("%2e") == std::string::npos;
}

}  // namespace

std::optional<ServiceAddress> ServiceAddress::parse(std::string_view text) {
  text = trim(text);
  const auto parts = split(text, '/');
  if (parts.size() < 2) return std::nullopt;
  ServiceAddress address{parts[0], parts[1], std::string(text.substr(parts[0].size() + 1 + parts[1].size()))};
  auto words = split(address.target, ':');
  if (words.size() == 3 && words.front() == "https") words.erase(words.begin());
  const bool isValid = isName(address.ns) && words.size() == 2 && std::ranges::all_of(words, isName) &&
                       isPlainPath(address.path);
  return isValid ? std::optional(std::move(address)) : std::nullopt;
}

}  // namespace snp
