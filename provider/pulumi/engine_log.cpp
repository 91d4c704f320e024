#include "pulumi/engine_log.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "net/user_file.h"
#include "pulumi.pb.h"
#include "pulumi/values.h"

namespace snp::pulumi {
namespace {

// The protocol does not say, and our own output is a pipe. Where there is no /proc, it counts as a log.
bool engineShowsOnTerminal() {
  std::error_code ignored;
  const std::string output = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/1", getppid()), ignored);
  return environmentVariable("CI").empty() &&
         (output.starts_with("/dev/pts/") || output.starts_with("/dev/tty"));
}

}  // namespace

EngineLog::EngineLog(std::shared_ptr<RpcClient> engine, std::string urn, Clock& clock)
    : engine_(std::move(engine)),
      urn_(std::move(urn)),
      statusLine_(clock, engineShowsOnTerminal(),
                  [this](const std::string& line) { send(Kind::status, line); }) {}

void EngineLog::send(Kind kind, const std::string& text) const {
  constexpr Duration patience = 2s;
  pulumirpc::LogRequest request;
  request.set_severity(kind == Kind::warning ? pulumirpc::WARNING : pulumirpc::INFO);
  request.set_message(printable(text));
  request.set_urn(urn_);
  request.set_ephemeral(kind == Kind::status);
  const bool sent =
      engine_ &&
      engine_->call("/pulumirpc.Engine/Log", request.SerializeAsString(), patience).code == RpcCode::ok;
  // Not fmt::print, which throws once the engine's end of the pipe is closed.
  if (!sent && kind != Kind::status) std::fputs((request.message() + "\n").c_str(), stderr);
}

}  // namespace snp::pulumi
