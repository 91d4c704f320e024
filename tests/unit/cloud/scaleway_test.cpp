#include <doctest/doctest.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cloud/scaleway/pool.h"
#include "net/json.h"
#include "net/user_file.h"

namespace snp::scaleway {
namespace {

constexpr const char* recordings = FIXTURES_DIR "/../../../shared/recordings/scaleway-kapsule.jsonl";

TEST_CASE("each recorded pool of the real Kapsule is read, and would be made again as it is" *
          doctest::description("needs the recordings beside the project") *
          doctest::skip(!std::filesystem::exists(recordings))) {
  int pools = 0;
  for (const std::string& line : split(trim(readUserFile(recordings).value()), '\n')) {
    const Json exchange = parseJson(line).value();
    const JsonView real = JsonView(exchange)["reply"];
    if (!real.contains("node_type")) continue;
    ++pools;
    CAPTURE(line);
    const Pool pool = poolOf(real).value();
    CHECK(pool.size == real["size"].count());
    CHECK(pool.machines.labels == real["labels"].textMap());
    const Json again = creationOf(
        {.name = pool.name, .size = pool.size, .machines = pool.machines, .liveFields = pool.liveFields}, {});
    CHECK(again["node_type"] == canonicalType(real["node_type"].text()));
    for (const char* key : {"zone", "autoscaling", "root_volume_size", "root_volume_type"}) {
      CHECK(member(again, key) == member(real.json(), key));
    }
    CHECK(JsonView(again)["autohealing"].flag() == real["autohealing"].flag());
    CHECK(JsonView(again)["kubelet_args"].textMap() == real["kubelet_args"].textMap());
    CHECK(JsonView(again)["tags"].texts().size() == real["tags"].texts().size());
  }
  CHECK(pools > 90);
}

}  // namespace
}  // namespace snp::scaleway
