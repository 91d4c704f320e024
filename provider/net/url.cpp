#include "net/url.h"

#include <absl/strings/ascii.h>
#include <arpa/inet.h>
#include <curl/curl.h>
#include <fmt/core.h>

#include <memory>

#include "base/text.h"

namespace snp {
namespace {

std::string partOf(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, flags) != CURLUE_OK) return "";
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text;
}

}  // namespace

std::string urlEscape(std::string_view text) {
  const bool dotSegment = text == "." || text == "..";
  std::string escaped;
  for (const char c : text) {
    const bool plain =
        absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '~' || (c == '.' && !dotSegment);
    escaped += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return escaped;
}

std::string queryString(const Query& query) {
  std::string text;
  for (const auto& [name, value] : query) {
    text += fmt::format("{}{}={}", text.empty() ? '?' : '&', urlEscape(name), urlEscape(value));
  }
  return text;
}

std::optional<Url> Url::parse(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  if (!url || text.find('\0') != std::string::npos ||
      curl_url_set(url.get(), CURLUPART_URL, text.c_str(), CURLU_PATH_AS_IS) != CURLUE_OK) {
    return std::nullopt;
  }
  Url parsed{partOf(url.get(), CURLUPART_SCHEME),
             lowerCase(partOf(url.get(), CURLUPART_HOST)),
             partOf(url.get(), CURLUPART_PORT),
             partOf(url.get(), CURLUPART_PATH),
             partOf(url.get(), CURLUPART_QUERY),
             partOf(url.get(), CURLUPART_USER, CURLU_URLDECODE),
             partOf(url.get(), CURLUPART_PASSWORD, CURLU_URLDECODE)};
  if (parsed.scheme != "http" && parsed.scheme != "https") return std::nullopt;
  return parsed;
}

bool Url::loopback() const {
  in_addr address{};
  return host == "localhost" || host.ends_with(".localhost") || host == "[::1]" ||
         (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &address) == 1);
}

std::string Url::origin() const {
  return scheme + "://" + host + (port.empty() ? "" : ":" + port);
}

}  // namespace snp
