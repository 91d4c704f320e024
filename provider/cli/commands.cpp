#include "cli/command.h"

namespace snp::cli {

// Each is in the file of its name.
Command approveCommand();
Command checkCommand();
Command driftCommand();
Command moveCommand();
Command reportCommand();
Command statusCommand();
Command undoCommand();

std::vector<Command> commands() {
  return {
      checkCommand(), moveCommand(),  statusCommand(),  reportCommand(),
      undoCommand(),  driftCommand(), approveCommand(),
  };
}

}  // namespace snp::cli
