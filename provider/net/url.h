#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace snp {

using Query = std::map<std::string, std::string, std::less<>>;

// Makes any text one path segment or query value. "." and ".." are escaped too.
std::string urlEscape(std::string_view text);
// "?a=1&b=2", or nothing for an empty query.
std::string queryString(const Query& query);

struct Url {
  std::string scheme;  // http or https
  std::string host;    // an IPv6 address keeps its brackets
  std::string port;    // empty: the scheme's
  std::string path;    // as written, and at least "/"
  std::string query;   // as written, without the "?"
  std::string user;    // these two are decoded
  std::string password;

  // None unless it is an http or https URL.
  static std::optional<Url> parse(const std::string& text);

  bool loopback() const;
  // "https://host:port".
  std::string origin() const;
};

}  // namespace snp
