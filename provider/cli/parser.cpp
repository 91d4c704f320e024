#include "cli/parser.h"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/release.h"
#include "base/text.h"
#include "cli/completion.h"

namespace snp::cli {
namespace {

constexpr const char* about = "Moves pods off Kubernetes nodes with no failed request.";
constexpr const char* footer =
    "Start with: safenodepool check\n"
    "Also: help COMMAND, version, and completion bash|zsh|fish\n"
    "Exit codes: 0 clean or done, 1 failed, 2 blocked.";

// As kubectl spells them.
std::string withShortName(const std::string& name) {
  static const Labels shortNames = {{"--selector", "-l,"}, {"--watch", "-w,"}, {"--output", "-o,"}};
  return valueOf(shortNames, name) + name;
}

void declare(CLI::App& app, const Command& command) {
  CLI::App* own = app.add_subcommand(command.name, command.summary)->footer(command.details);
  for (const auto& option : optionsOf(command)) {
    CLI::Option* added = option.placeholder.empty()
                             ? own->add_flag(withShortName(option.name))->disable_flag_override()
                             : own->add_option(withShortName(option.name))->type_name(option.placeholder);
    added->description(option.help);
    if (option.use == Option::Use::repeated) added->take_all()->allow_extra_args(!option.isFlag());
    if (option.name == "--json")
      own->add_option("-o,--output")->description("The same as --json")->check(CLI::IsMember({"json"}));
  }
}

Arguments argumentsOf(const CLI::App& app, const Command& command) {
  Arguments arguments;
  for (const auto& option : optionsOf(command)) {
    const CLI::Option* found = app.get_option(option.name);
    const bool isAskedAsOutput = option.name == "--json" && app.get_option("--output")->count() > 0;
    if (found->count() == 0 && !isAskedAsOutput) continue;
    arguments.given[option.name] = option.placeholder.empty() ? std::vector<std::string>{} : found->results();
  }
  return arguments;
}

tl::unexpected<Error> unknownCommand(const std::vector<Command>& known,
                                     const std::vector<std::string>& words) {
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const auto& command : known) names.push_back(command.name);
  return fail(ErrorKind::invalid, "{}. Start with one of: {}. See `safenodepool --help`.",
              words.empty() ? "No command was given" : fmt::format(R"("{}" is not a command)", words.front()),
              join(names, ", "));
}

}  // namespace

Result<Parsed> parse(const std::vector<Command>& known, const std::vector<std::string>& words) {
  const std::string first = words.empty() ? "" : words.front();
  if (first == "version") return Parsed{.help = releaseVersion()};
  if (first == "help")
    return words.size() == 1 ? parse(known, {"--help"}) : parse(known, {words[1], "--help"});
  if (first == "completion") {
    SNP_LET(script, completionScript(words.size() == 2 ? words[1] : "", known));
    return Parsed{.help = script};
  }
  CLI::App app(about, "safenodepool");
  app.footer(footer)->require_subcommand(1);
  app.get_formatter()->column_width(32);
  app.set_version_flag("--version", releaseVersion());
  for (const auto& command : known) declare(app, command);
  const auto chosen =
      std::ranges::find_if(known, [&](const Command& command) { return command.name == first; });
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::CallForVersion&) {
    return Parsed{.help = releaseVersion()};
  } catch (const CLI::Success&) {
    return Parsed{.help = std::string(trim(app.help()))};
  } catch (const CLI::Error& error) {
    if (chosen == known.end()) return unknownCommand(known, words);
    return fail(ErrorKind::invalid, "{}. See `safenodepool {} --help`.", error.what(), chosen->name);
  }
  if (chosen == known.end()) return unknownCommand(known, words);
  return Parsed{&*chosen, argumentsOf(*app.get_subcommand(chosen->name), *chosen)};
}

}  // namespace snp::cli
