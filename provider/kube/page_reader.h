#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <string>

#include "base/background.h"
#include "net/json_view.h"

namespace snp {

// Reads the pages of one list in the background, so that the server can make the next page meanwhile.
class PageReader {
 public:
  // `onItem` is called from other threads, one call at a time. Only without `slim` (see parseSlim()) do the
  // items come in order.
  PageReader(const std::function<void(JsonView item)>& onItem, bool slim) : onItem_(onItem), slim_(slim) {}

  // Returns the token of the next page as soon as it is known, or empty for the last page.
  Result<std::string> start(std::string body);
  // Waits for all pages, and returns the last one's resourceVersion.
  Result<std::string> finish();

 private:
  Result<std::string> read(std::string body, const std::function<void(JsonView list)>& tellToken);
  Result<> waitUntilReading(size_t pages);

  const std::function<void(JsonView)>& onItem_;
  bool slim_;
  std::mutex itemMutex_;
  std::string resourceVersion_;
  std::deque<Background<std::string>> reading_;  // last, since its destructor waits for the threads
};

}  // namespace snp
