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
