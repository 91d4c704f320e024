#include "cli/command.h"

#include "kube/connect.h"

namespace snp::cli {

std::string Arguments::text(std::string_view name) const {
  const auto values = all(name);
  return values.empty() ? "" : values.back();
}

std::vector<std::string> Arguments::all(std::string_view name) const {
  const auto* values = lookUp(given, name);
  return values != nullptr ? *values : std::vector<std::string>{};
}

Result<Selector> Arguments::selector(std::string_view name) const {
  auto parsed = Selector::parse(text(name));
  if (!parsed) return failWhile(name, parsed.error());
  return parsed;
}

std::vector<Option> optionsOf(const Command& command) {
  std::vector<Option> options = command.options;
  options.push_back({"--kubeconfig", "PATH", "Default: $KUBECONFIG, or else ~/.kube/config"});
  options.push_back({"--context", "NAME", "Default: the kubeconfig's current context"});
  options.push_back({"--verbose", "", "Log each request and each decision to standard error"});
  return options;
}

Result<std::unique_ptr<Cluster>> Invocation::connect() const {
  // An unset shell variable must not lead to whichever cluster is the default.
  for (const char* name : {"--kubeconfig", "--context"}) {
    if (arguments.has(name) && arguments.text(name).empty())
      return fail(ErrorKind::invalid, "{} is empty. Give it a value, or leave it out.", name);
  }
  return connectCluster({.text = arguments.text("--kubeconfig"), .context = arguments.text("--context")},
                        context);
}

}  // namespace snp::cli
