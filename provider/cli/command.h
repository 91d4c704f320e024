#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/console.h"
#include "kube/cluster.h"
#include "model/labels.h"

// A command is plain data and one function. Only parser.cpp knows the library that reads the flags.
namespace snp::cli {

// An error of the kind `blocked` exits as blocked, and any other as failed.
enum class Exit { done = 0, failed = 1, blocked = 2 };

struct Option {
  enum class Use { optional, repeated };

  std::string name;         // "--selector"
  std::string placeholder;  // "SELECTOR"; empty for a switch
  std::string help;
  Use use = Use::optional;

  // If not, it is given by its position, and its name is only for the help.
  bool isFlag() const { return name.starts_with("--"); }
};

// What was given, by option name. A switch has no values.
struct Arguments {
  Table<std::vector<std::string>> given;

  bool has(std::string_view name) const { return given.contains(name); }
  // Empty if it was not given.
  std::string text(std::string_view name) const;
  std::vector<std::string> all(std::string_view name) const;
  Result<Selector> selector(std::string_view name) const;
};

struct Invocation {
  Arguments arguments;
  Console& console;
  Context context;

  // By --kubeconfig and --context, which every command has. Sends no request.
  Result<std::unique_ptr<Cluster>> connect() const;
};

struct Command {
  std::string name;
  std::string summary;
  std::string details;  // below the options in --help
  std::vector<Option> options;
  Result<Exit> (*run)(const Invocation& call);
};

// Its own, and those that every command has.
std::vector<Option> optionsOf(const Command& command);

// In the order of --help.
std::vector<Command> commands();

}  // namespace snp::cli
