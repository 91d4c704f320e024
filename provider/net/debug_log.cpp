#include "net/debug_log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/text.h"
#include "net/printable.h"
#include "net/user_file.h"

namespace snp {
namespace {

spdlog::logger makeLogger() {
  spdlog::logger made("safenodepool", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  // Not [DEBUG], by which Pulumi would hide the line.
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

void debugLog(const std::string& text) {
  if (logger().should_log(spdlog::level::debug)) logger().debug(printable(withoutLineBreaks(text)));
}

}  // namespace snp
