#include <array>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "base/release.h"
#include "cli/cli.h"
#include "pulumi/plugin.h"
#include "terraform/plugin.h"

namespace {

struct FrontEnd {
  std::string_view name;
  int (*run)(const std::vector<std::string>& arguments);
};

// One binary, which is what its name starts with. Installers may add a version to the name.
constexpr std::array frontEnds = {
    FrontEnd{"pulumi-resource-safenodepool", snp::pulumi::runPlugin},
    FrontEnd{"terraform-provider-safenodepool", snp::terraform::runPlugin},
    FrontEnd{"safenodepool", snp::cli::runCommand},
    FrontEnd{"kubectl-safenodepool", snp::cli::runCommand},
};

}  // namespace

int main(int argc, char** argv) {
  const std::string_view path = argc > 0 ? argv[0] : "";
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::vector<std::string> arguments(argv + (argc > 0 ? 1 : 0), argv + argc);
  if (arguments.size() == 1 && arguments[0] == "--version") {
    std::puts(snp::releaseVersion().c_str());
    return 0;
  }
  std::string names;
  for (const auto& frontEnd : frontEnds) {
    if (name.starts_with(frontEnd.name)) return frontEnd.run(arguments);
    names.append(" ").append(frontEnd.name);
  }
  std::fprintf(stderr, "This program goes by its file name, which must be one of:%s\n", names.c_str());
  return 2;
}
