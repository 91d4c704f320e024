#include "cli/command.h"

namespace snp::cli {

// Each is in the file of its name.
Command checkCommand();
Command moveCommand();
Command statusCommand();
Command undoCommand();

std::vector<Command> commands() {
  return {
      checkCommand(),
      moveCommand(),
      statusCommand(),
      undoCommand(),
  };
}

}  // namespace snp::cli
