#include "cli/command.h"

namespace snp::cli {

// Each is in the file of its name.
Command checkCommand();
Command moveCommand();
Command undoCommand();

std::vector<Command> commands() {
  return {
      checkCommand(),
      moveCommand(),
      undoCommand(),
  };
}

}  // namespace snp::cli
