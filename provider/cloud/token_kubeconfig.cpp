#include "cloud/token_kubeconfig.h"

#include <nlohmann/json.hpp>

#include "net/json.h"

namespace snp {

Secret tokenKubeconfig(const std::string& server, const std::string& authorityInBase64, const Secret& token) {
  const auto only = [](const char* key, const Json& value) {
    return Json::array({{{"name", "cloud"}, {key, value}}});
  };
  const Json cluster = {{"server", server}, {"certificate-authority-data", authorityInBase64}};
  return Secret(jsonText({{"current-context", "cloud"},
                          {"contexts", only("context", {{"cluster", "cloud"}, {"user", "cloud"}})},
                          {"clusters", only("cluster", cluster)},
                          {"users", only("user", {{"token", token.reveal()}})}}));
}

}  // namespace snp
