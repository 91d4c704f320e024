#include "cli/cli.h"

#include <unistd.h>

#include <csignal>

#include "cli/parser.h"
#include "net/debug_log.h"

namespace snp::cli {
namespace {

Cancellation signalled;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables): for the handler

void onInterrupt(int /*signal*/) {
  constexpr std::string_view notice = "\nStopping safely. Press Ctrl-C again to quit at once.\n";
  std::ignore = write(STDERR_FILENO, notice.data(), notice.size());
  signalled.request();
}

void handleSignals() {
  struct sigaction action = {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) { signalled.request(); };
  for (const int signal : {SIGTERM, SIGHUP}) sigaction(signal, &action, nullptr);
  action.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &action, nullptr);
  action.sa_flags |= static_cast<int>(SA_RESETHAND);
  action.sa_handler = onInterrupt;
  sigaction(SIGINT, &action, nullptr);
}

Result<Exit> dispatch(const std::vector<std::string>& arguments, Console& console) {
  const std::vector<Command> known = commands();
  SNP_LET(parsed, parse(known, arguments));
  if (parsed.command == nullptr) {
    console.print(parsed.help);
    return Exit::done;
  }
  if (parsed.arguments.has("--verbose")) enableDebugLog();
  return parsed.command->run({std::move(parsed.arguments), console, {systemClock(), signalled, console}});
}

}  // namespace

int runCommand(const std::vector<std::string>& arguments) {
  handleSignals();
  Console console(Stream::ofDescriptor(STDOUT_FILENO), Stream::ofDescriptor(STDERR_FILENO), systemClock());
  const Result<Exit> exit = dispatch(arguments, console);
  if (!exit) console.error(exit.error().message);
  return static_cast<int>(exit.value_or(failedWith(exit, ErrorKind::blocked) ? Exit::blocked : Exit::failed));
}

}  // namespace snp::cli
