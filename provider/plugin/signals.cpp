#include "plugin/signals.h"

#include <csignal>

namespace snp {
namespace {

Cancellation signalled;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables): for the handler

}  // namespace

const Cancellation& stopOnSignals(std::initializer_list<int> signals) {
  struct sigaction action = {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) { signalled.request(); };
  for (const int signal : signals) sigaction(signal, &action, nullptr);
  action.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &action, nullptr);
  return signalled;
}

}  // namespace snp
