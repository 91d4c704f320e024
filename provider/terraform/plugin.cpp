#include "terraform/plugin.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/crypto.h"
#include "base/text.h"
#include "net/debug_log.h"
#include "plugin/signals.h"
#include "resource/provider.h"
#include "terraform/certificate.h"
#include "terraform/service.h"

namespace snp::terraform {
namespace {

// No secret: it only shows that Terraform, and not a person, has started this program.
constexpr std::string_view cookie = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): never set
  return value != nullptr ? value : "";
}

Result<> checkCaller() {
  if (variable("TF_PLUGIN_MAGIC_COOKIE") != cookie) {
    return fail(
        ErrorKind::invalid,
        "This is a plugin, which Terraform or OpenTofu starts by itself. docs/terraform.md says how to "
        "install it.");
  }
  if (std::ranges::count(split(variable("PLUGIN_PROTOCOL_VERSIONS"), ','), "6") == 0) {
    return fail(ErrorKind::invalid,
                "safenodepool needs plugin protocol 6. Use OpenTofu, or Terraform 1.3 or later.");
  }
  return {};
}

Result<> serve() {
  SNP_TRY(checkCaller());
  for (const char* name : {"TF_LOG", "TF_LOG_PROVIDER"}) {
    const std::string level = lowerCase(variable(name));
    if (level == "debug" || level == "trace" || level == "json") enableDebugLog();
  }
  const pid_t parent = getppid();
  // The terminal's Ctrl-C reaches us too. Terraform follows it up with StopProvider, and waits for the state.
  struct sigaction ignored = {};
  ignored.sa_flags = SA_RESTART;
  ignored.sa_handler = [](int) {};  // not SIG_IGN, which credential commands would inherit
  sigaction(SIGINT, &ignored, nullptr);
  const Cancellation& signalled = stopOnSignals({SIGTERM, SIGHUP});

  std::optional<MutualTls> tls;
  std::string announced;
  if (const std::string client = variable("PLUGIN_CLIENT_CERT"); !client.empty()) {
    SNP_LET(certificate, Certificate::make());
    tls = {certificate.keyPem, certificate.pem, client};
    announced = toBase64(certificate.der);
    std::erase(announced, '=');
  }

  // Calls come only once the port is printed, and end before the server does.
  std::atomic<RpcServer*> running = nullptr;
  Cancellation dismissed;
  Service service(
      makeProvider(), schemaDocument(), systemClock(),
      {.onStop = [&] { running.load()->cancelCalls(); }, .onShutdown = [&] { dismissed.request(); }});
  SNP_LET(server, RpcServer::start(std::bind_front(&Service::handle, &service), tls));
  running = server.get();
  std::fputs(fmt::format("1|6|tcp|127.0.0.1:{}|grpc|{}\n", server->port(), announced).c_str(), stdout);
  std::fflush(stdout);

  while (!dismissed.requested() && !signalled.requested() && !server->abandoned() && getppid() == parent) {
    systemClock().sleep(20ms);
  }
  return {};  // the server's end cancels the running calls, and waits for their clean-up
}

}  // namespace

int runPlugin(const std::vector<std::string>& /*arguments*/) {
  const auto served = serve();
  if (!served) std::fputs((served.error().message + "\n").c_str(), stderr);
  return served ? 0 : 1;
}

}  // namespace snp::terraform
