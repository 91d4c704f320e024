#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <optional>
#include "base/clock.h"
#include "base/result.h"

namespace snp {

// A program of the user's: one that prints credentials, a check or a hook.
struct Command {
  std::vector<std::string> argv;                   // no shell; a bare name is sought in PATH
  std::map<std::string, std::string> environment;  // on top of ours
  Duration timeout = 2min;
  size_t maxOutputBytes = size_t{1} << 20U;
  const Cancellation* stop = nullptr;  // kills it
};

struct CommandExit {
  std::optional<int> status;  // none: it did not start, or did not end by itself
  std::string text;           // the command "x" exited with status 3
  std::string errors;         // the end of its stderr, which may hold anything
};

// For a program whose stdout does not matter. Unless it ends by itself, all that it has started is killed
// too.
CommandExit exitOf(const Command& command);

// Returns its stdout, which no error ever holds; errors quote the end of its stderr. Stdin is /dev/null.
// The error is `notFound` if there is no such program, and otherwise `denied`.
Result<std::string> runCommand(const Command& command);

}  // namespace snp
