#include "kube/page_reader.h"

#include <future>
#include <nlohmann/json.hpp>

#include "kube/slim_json.h"

namespace snp {
namespace {

// With more, the server would be the slower side.
constexpr size_t mostSlimPagesAtOnce = 3;

Result<Json> parseWhole(const std::string& body, const ItemHandler& onItem) {
  SNP_LET(page, parseJson(body));
  for (const JsonView item : JsonView(page)["items"].items()) onItem(page, item);
  return std::move(page);
}

Error notAList(const Error& cause) {
  return {ErrorKind::unavailable, fmt::format("the reply is not a Kubernetes list ({})", cause.message)};
}

bool isList(JsonView page) {
  const bool hasItems = page["items"].isArray() || (page.contains("items") && !page["items"].present());
  return hasItems && page["kind"].text().ends_with("List") &&
         !page["metadata"]["resourceVersion"].text().empty();
}

}  // namespace

Result<std::string> PageReader::start(std::string body) {
  SNP_TRY(waitUntilReading(slim_ ? mostSlimPagesAtOnce - 1 : 0));
  auto token = std::make_shared<std::promise<std::string>>();
  auto promised = token->get_future();
  auto page = std::make_shared<std::string>(std::move(body));
  reading_.emplace_back().start(systemClock(), [this, token, page] {
    bool isKnown = false;
    const auto tellToken = [&](JsonView list) {
      if (!std::exchange(isKnown, true)) token->set_value(list["metadata"]["continue"].text());
    };
    auto version = catching([&] { return read(std::move(*page), tellToken); });
    tellToken({});
    return version;
  });
  return promised.get();
}

Result<std::string> PageReader::finish() {
  SNP_TRY(waitUntilReading(0));
  return resourceVersion_;
}

Result<> PageReader::waitUntilReading(size_t pages) {
  while (reading_.size() > pages) {
    auto version = reading_.front().await().value_or(std::string());
    reading_.pop_front();
    if (!version) return fail(version.error());
    resourceVersion_ = std::move(*version);
  }
  return {};
}

Result<std::string> PageReader::read(std::string body, const std::function<void(JsonView)>& tellToken) {
  bool allAreNamed = true;
  const auto handle = [&](JsonView list, JsonView item) {
    // A custom kind's list has its metadata after its items.
    if (list.contains("metadata")) tellToken(list);
    allAreNamed &= !item["metadata"]["name"].text().empty();
    const std::lock_guard lock(itemMutex_);
    if (allAreNamed) onItem_(item);
  };
  const auto versionOf = [&](JsonView page) -> Result<std::string> {
    tellToken(page);
    if (!isList(page)) return fail(ErrorKind::unavailable, "the reply is not a Kubernetes list");
    if (!allAreNamed) return fail(ErrorKind::unavailable, "an item has no name");
    return page["metadata"]["resourceVersion"].text();
  };
  if (!slim_) return parseWhole(body, handle).map_error(notAList).and_then(versionOf);
  SNP_LET(page, parseSlim(std::move(body), handle).map_error(notAList));
  return versionOf(page.view());
}

}  // namespace snp
