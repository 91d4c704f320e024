#include "cloud/gke/backend.h"

#include <absl/strings/ascii.h>

#include "base/text.h"
#include "cloud/gke/credentials.h"
#include "cloud/gke/gke.h"
#include "cloud/gke/node_pool.h"
#include "cloud/names.h"

namespace snp::gke {
namespace {

constexpr size_t longestName = 39;
constexpr size_t roomForLabels = 700;  // of 1,024 characters; the rest is for our marks

// `cluster` is a name, or the id that the native cluster resource has.
Place placeOf(JsonView block) {
  const auto parts = split(block["cluster"].text(), '/');
  if (parts.size() == 6 && parts[0] == "projects" && parts[2] == "locations" && parts[4] == "clusters")
    return {parts[1], parts[3], parts[5]};
  return {block["project"].text(), block["location"].text(), block["cluster"].text()};
}

Labels asLocation(const Place& place) {
  return {{"project", place.project}, {"location", place.location}, {"cluster", place.cluster}};
}

class GkeBackend final : public Backend {
 public:
  std::string key() const override { return "gke"; }
  std::vector<std::string> locationKeys() const override { return {"project", "location", "cluster"}; }
  Labels locationOf(JsonView block) const override { return asLocation(placeOf(block)); }
  std::vector<std::string> labelDomains() const override { return {"cloud.google.com", "gke.io"}; }
  std::string poolIdLabel() const override { return poolLabel; }
  BlockFields fieldsOf(JsonView block) const override { return fieldsOfBlock(block); }

  std::vector<InputProblem> validate(JsonView block, const PoolSpec& spec) const override {
    InputRules rules;
    const Place place = placeOf(block);
    rules.require(isHostLabel(place.cluster), "gke.cluster",
                  "must be a cluster's name, or projects/<project>/locations/<location>/clusters/<name>");
    for (const auto& [key, value] :
         {std::pair("project", place.project), std::pair("location", place.location)}) {
      const std::string path = std::string("gke.") + key;
      // The cluster may be an id that is not known yet.
      rules.require(!value.empty() || !block.contains("cluster"), path,
                    "is missing. Set it, or give the cluster by its id");
      rules.require(!block.contains(key) || block[key].text() == value, path,
                    "is not the one in the cluster's id");
    }
    rules.require(
        isHostLabel(spec.name) && spec.name.size() <= longestName && absl::ascii_islower(spec.name[0]),
        "name",
        fmt::format("GKE takes up to {} lower-case letters, digits and inner dashes, a letter first",
                    longestName));
    rules.checkLabels(spec.machines.labels, "node.gke.io");
    size_t length = 0;
    for (const auto& [key, value] : spec.machines.labels) length += key.size() + value.size();
    rules.require(
        length <= roomForLabels, "labels",
        fmt::format("have {} characters in all; beside our own, GKE has room for {}", length, roomForLabels));
    return std::move(rules.problems);
  }

  // "project/location/cluster/name", or the native resource's id.
  std::optional<ImportTarget> parseImportId(const std::string& id) const override {
    auto parts = split(trim(id), '/');
    if (parts.size() == 8 && parts[0] == "projects" && parts[6] == "nodePools")
      parts = {parts[1], parts[3], parts[5], parts[7]};
    if (parts.size() != 4 || parts[0].empty() || !std::all_of(parts.begin() + 1, parts.end(), isHostLabel))
      return std::nullopt;
    return ImportTarget{parts[3], asLocation({parts[0], parts[1], parts[2]})};
  }

  Result<std::unique_ptr<Cloud>> connect(JsonView block, JsonView providerConfig,
                                         const std::string& /*account*/,
                                         const Context& context) const override {
    const Place place = placeOf(block);
    if (place.project.empty() || place.location.empty() || place.cluster.empty())
      return fail(ErrorKind::invalid, "gke needs a project, a location and a cluster");
    SNP_LET(container, endpointOf("GOOGLE_CONTAINER_CUSTOM_ENDPOINT", "https://container.googleapis.com/v1"));
    SNP_LET(compute,
            endpointOf("GOOGLE_COMPUTE_CUSTOM_ENDPOINT", "https://compute.googleapis.com/compute/v1"));
    const std::shared_ptr<HttpTransport> transport = makeCurlTransport({});
    const Settings settings{Secret(providerConfig["googleCredentials"].text()),
                            providerConfig["googleImpersonateServiceAccount"].text()};
    auto api = std::make_unique<rest::Api>(
        transport, dialect(),
        [client = rest::TokenClient(transport, context), settings] { return findToken(client, settings); },
        context);
    return std::make_unique<Gke>(std::move(api), Endpoints{container, compute}, place,
                                 fieldsOfBlock(block).openFields);
  }
};

}  // namespace

const Backend& backend() {
  static const GkeBackend instance;
  return instance;
}

}  // namespace snp::gke
