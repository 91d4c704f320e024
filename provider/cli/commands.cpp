#include "cli/command.h"

namespace snp::cli {

// These three are in steer.cpp.
Command abortCommand();
Command pauseCommand();
Command promoteCommand();
// Each of these is in the file of its name.
Command approveCommand();
Command checkCommand();
Command driftCommand();
Command moveCommand();
Command reportCommand();
Command statusCommand();
Command undoCommand();

std::vector<Command> commands() {
  return {
      checkCommand(), moveCommand(),   statusCommand(), pauseCommand(), promoteCommand(),
      abortCommand(), reportCommand(), undoCommand(),   driftCommand(), approveCommand(),
  };
}

}  // namespace snp::cli
