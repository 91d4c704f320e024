#include "pulumi/plugin.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>

#include "net/debug_log.h"
#include "plugin/signals.h"
#include "pulumi/engine_log.h"
#include "pulumi/service.h"
#include "resource/provider.h"

namespace snp::pulumi {
namespace {

// It comes last, after any of the engine's logging flags. Without it, an engine attaches later.
std::string engineAddressIn(const std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments.back().starts_with('-')) return "";
  if (arguments.size() > 1 && arguments[arguments.size() - 2] == "--tracing") return "";
  return arguments.back();
}

// Null unless the debug log is on.
std::shared_ptr<RpcClient> engineForDebugLog(const std::vector<std::string>& arguments) {
  // `pulumi --logflow -v=1` passes its verbosity on like this.
  if (std::ranges::any_of(arguments, [](const std::string& flag) { return flag.starts_with("-v="); }))
    enableDebugLog();
  const std::string address = engineAddressIn(arguments);
  if (!debugLogIsEnabled() || address.empty()) return nullptr;
  return RpcClient::to(address);
}

// A killed engine sends no signal, but leaves these traces.
class EngineWatch {
 public:
  EngineWatch() {
    struct stat input = {};
    piped_ = fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode);
  }

  // A signal cuts the wait short.
  bool goneWithin(Duration wait) const {
    pollfd input{piped_ ? STDIN_FILENO : -1, POLLIN, 0};
    std::array<char, 256> ignored{};
    const bool closed = poll(&input, 1, static_cast<int>(wait.count())) > 0 &&
                        read(STDIN_FILENO, ignored.data(), ignored.size()) <= 0;
    return closed || getppid() != parent_;
  }

 private:
  pid_t parent_ = getppid();
  bool piped_ = false;
};

}  // namespace

int runPlugin(const std::vector<std::string>& arguments) {
  const Cancellation& signalled = stopOnSignals({SIGINT, SIGTERM, SIGHUP});
  const EngineWatch engine;
  EngineLog debugLines(engineForDebugLog(arguments), "", systemClock());
  // The engine hides a provider's standard error.
  sendDebugLogTo([&](const std::string& line) { debugLines.info(line); });
  // Calls come only once the port is printed, and end before the server does.
  std::atomic<RpcServer*> running = nullptr;
  Service service(makeProvider(), systemClock(),
                  {.connectEngine = RpcClient::to,
                   .onCancel = [&] { running.load()->cancelCalls(); },
                   .onAttach = [&] { running.load()->resume(); }},
                  engineAddressIn(arguments));
  const auto server = RpcServer::start(std::bind_front(&Service::handle, &service));
  if (!server) {
    std::fputs((server.error().message + "\n").c_str(), stderr);
    return 1;
  }
  running = server->get();
  std::fputs(fmt::format("{}\n", (*server)->port()).c_str(), stdout);
  std::fflush(stdout);

  while (!signalled.requested() && !(*server)->abandoned() && !engine.goneWithin(50ms)) {
  }
  return 0;  // the server's end cancels the running calls, and waits for their clean-up
}

}  // namespace snp::pulumi
