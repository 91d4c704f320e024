#pragma once

#include <memory>
#include <string>

#include "base/context.h"
#include "plugin/rpc.h"
#include "pulumi/status_line.h"

namespace snp::pulumi {

// Reports under one resource in the engine's display. With no engine, it writes to stderr.
class EngineLog final : public Reporter {
 public:
  EngineLog(std::shared_ptr<RpcClient> engine, std::string urn, Clock& clock);

  void status(const std::string& line) override { statusLine_.set(line); }
  void info(const std::string& text) override { send(Kind::info, text); }
  void warn(const std::string& text) override { send(Kind::warning, text); }

 private:
  enum class Kind { status, info, warning };

  void send(Kind kind, const std::string& text) const;

  std::shared_ptr<RpcClient> engine_;
  std::string urn_;
  StatusLine statusLine_;
};

}  // namespace snp::pulumi
