#include "cli/completion.h"

#include "base/text.h"

namespace snp::cli {
namespace {

std::string namesOf(const auto& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(item.name);
  return join(names, " ");
}

std::vector<Option> flagsOf(const Command& command) {
  std::vector<Option> flags = optionsOf(command);
  std::erase_if(flags, [](const Option& option) { return !option.isFlag(); });
  return flags;
}

std::string forBash(const std::vector<Command>& known) {
  std::string cases;
  for (const Command& command : known)
    cases += fmt::format("    {}) offers='{}' ;;\n", command.name, namesOf(flagsOf(command)));
  return fmt::format(R"script(_safenodepool() {{
  local offers
  case ${{COMP_WORDS[1]}} in
{}    completion) offers='bash zsh fish' ;;
  esac
  if ((COMP_CWORD == 1)); then offers='{} completion help version'; fi
  COMPREPLY=($(compgen -W "$offers" -- "${{COMP_WORDS[COMP_CWORD]}}"))
}}
complete -o default -F _safenodepool safenodepool)script",
                     cases, namesOf(known));
}

std::string forFish(const std::vector<Command>& known) {
  std::vector<std::string> lines{
      fmt::format("complete -c safenodepool -f -n __fish_use_subcommand -a '{} completion help version'",
                  namesOf(known))};
  for (const Command& command : known) {
    for (const Option& option : flagsOf(command)) {
      lines.push_back(fmt::format("complete -c safenodepool -n '__fish_seen_subcommand_from {}' -l {}{}",
                                  command.name, option.name.substr(2),
                                  option.placeholder.empty() ? "" : " -r"));
    }
  }
  return join(lines, "\n");
}

}  // namespace

Result<std::string> completionScript(const std::string& shell, const std::vector<Command>& known) {
  if (shell == "bash") return forBash(known);
  if (shell == "zsh")
    return "autoload -U +X compinit bashcompinit && compinit && bashcompinit\n" + forBash(known);
  if (shell == "fish") return forFish(known);
  return fail(ErrorKind::invalid,
              "Name a shell: bash, zsh or fish. For example: source <(safenodepool completion bash)");
}

}  // namespace snp::cli
