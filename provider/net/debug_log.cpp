#include "net/debug_log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/text.h"
#include "net/printable.h"
#include "net/user_file.h"

namespace snp {
namespace {

class ReceiverSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  explicit ReceiverSink(std::function<void(const std::string&)> receiver) : receiver_(std::move(receiver)) {}

 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    receiver_("debug: " + std::string(message.payload.data(), message.payload.size()));
  }
  void flush_() override {}

 private:
  std::function<void(const std::string&)> receiver_;
};

spdlog::logger makeLogger() {
  spdlog::logger made("safenodepool", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  made.set_pattern("debug: %H:%M:%S.%e %v", spdlog::pattern_time_type::utc);
  const bool isAskedFor = lowerCase(trim(environmentVariable("SAFENODEPOOL_LOG"))) == "debug";
  made.set_level(isAskedFor ? spdlog::level::debug : spdlog::level::off);
  return made;
}

spdlog::logger& logger() {
  static spdlog::logger one = makeLogger();
  return one;
}

}  // namespace

void enableDebugLog() {
  logger().set_level(spdlog::level::debug);
}

bool debugLogIsEnabled() {
  return logger().should_log(spdlog::level::debug);
}

void sendDebugLogTo(std::function<void(const std::string&)> receiver) {
  logger().sinks() = {std::make_shared<ReceiverSink>(std::move(receiver))};
}

void debugLog(const std::string& text) {
  if (debugLogIsEnabled()) logger().debug(printable(withoutLineBreaks(text)));
}

}  // namespace snp
