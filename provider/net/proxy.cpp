#include "net/proxy.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "net/user_file.h"

namespace snp {
namespace {

std::string variableInEitherCase(const char* name) {
  const std::string value = environmentVariable(name);
  return value.empty() ? environmentVariable(lowerCase(name).c_str()) : value;
}

// An address as a text of zeros and ones. Empty if it is no address.
std::string bitsOf(std::string address) {
  if (address.starts_with('[') && address.ends_with(']')) address = address.substr(1, address.size() - 2);
  const bool six = address.find(':') != std::string::npos;
  std::array<unsigned char, 16> bytes{};
  if (inet_pton(six ? AF_INET6 : AF_INET, address.c_str(), bytes.data()) != 1) return "";
  std::string bits;
  for (size_t i = 0; i < (six ? 16U : 4U); ++i) bits += fmt::format("{:08b}", bytes.at(i));
  return bits;
}

bool inNetwork(const std::string& host, const std::string& network) {
  const size_t slash = network.find('/');
  const std::string prefix = bitsOf(network.substr(0, slash));
  const std::string address = bitsOf(host);
  if (prefix.empty() || prefix.size() != address.size()) return false;
  if (slash == std::string::npos) return prefix == address;
  const auto length = parseInteger(network.substr(slash + 1));
  return length && *length >= 0 && address.starts_with(prefix.substr(0, static_cast<size_t>(*length)));
}

bool exempts(std::string entry, const Url& url) {
  if (entry == "*" || inNetwork(url.host, entry)) return true;
  const std::string usualPort = url.scheme == "https" ? "443" : "80";
  const std::string port = ":" + (url.port.empty() ? usualPort : url.port);
  if (entry.ends_with(port)) entry.resize(entry.size() - port.size());
  if (entry.starts_with("*.")) entry.erase(0, 1);
  if (entry.empty()) return false;
  return url.host == entry || url.host.ends_with(entry.starts_with('.') ? entry : "." + entry);
}

std::string proxyFromEnvironment(const Url& url) {
  const auto exempt = [&](const std::string& entry) { return exempts(lowerCase(trim(entry)), url); };
  if (url.loopback() || std::ranges::any_of(split(variableInEitherCase("NO_PROXY"), ','), exempt)) return "";
  return variableInEitherCase(url.scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY");
}

}  // namespace

std::string proxyFor(const Url& url, const std::string& configured) {
  std::string proxy = configured.empty() ? proxyFromEnvironment(url) : configured;
  // The proxy resolves names, which are often private to its network.
  if (proxy.starts_with("socks5://")) proxy.insert(proxy.find(':'), "h");
  return proxy;
}

}  // namespace snp
