#include "cli/command.h"

namespace snp::cli {

// Each is in the file of its name.
Command approveCommand();
Command checkCommand();
Command driftCommand();
Command moveCommand();
Command statusCommand();
Command undoCommand();

std::vector<Command> commands() {
  return {
      checkCommand(), moveCommand(), statusCommand(), undoCommand(), driftCommand(), approveCommand(),
  };
}

}  // namespace snp::cli
