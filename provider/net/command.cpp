#include "net/command.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

#include "base/secret.h"
#include "base/text.h"
#include "net/descriptor.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): POSIX puts it in no header

namespace snp {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) return;
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
    reader.reset(ends[0]);
    writer.reset(ends[1]);
  }

  Descriptor reader;
  Descriptor writer;
  std::string text;
  bool keepsText = true;
};

std::vector<std::string> environmentOf(const Command& command) {
  std::vector<std::string> entries;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string entry = *inherited;
    if (!command.environment.contains(entry.substr(0, entry.find('=')))) entries.push_back(entry);
  }
  for (const auto& [name, value] : command.environment) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

std::vector<char*> pointersTo(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (auto& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// `group` is the process group to join, or 0 for a new one. With none, the child stays in ours.
Result<pid_t> spawn(const Command& command, Pipe& out, Pipe& err, std::optional<pid_t> group,
                    const Pipe* in = nullptr) {
  if (!out.reader.open() || !err.reader.open())
    return fail(ErrorKind::denied, "could not start: too many open files");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, out.writer.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.writer.get(), STDERR_FILENO);
  if (in != nullptr) {
    posix_spawn_file_actions_adddup2(&actions, in->reader.get(), STDIN_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }

  // It must not inherit the signals that we block or ignore.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  for (const int signal : {SIGPIPE, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setpgroup(&attributes, group.value_or(0));
  posix_spawnattr_setflags(
      &attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (group ? POSIX_SPAWN_SETPGROUP : 0));

  auto argv = command.argv;
  auto environment = environmentOf(command);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0].c_str(), &actions, &attributes, pointersTo(argv).data(),
                                 pointersTo(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  out.writer.reset();
  err.writer.reset();
  if (error == ENOENT)
    return fail(ErrorKind::notFound, "was not found. Install it, or add its folder to PATH");
  if (error != 0) return fail(ErrorKind::denied, "could not start: {}", systemMessage(error));
  return child;
}

void killAndReap(pid_t child) {
  kill(child, SIGKILL);
  while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
}

// A process group for a command and all that it starts. Its leader kills the group if this process dies.
class ProcessGroup {
 public:
  ProcessGroup() {
    Pipe out;
    Pipe err;
    const auto leader = spawn({.argv = {"/bin/sh", "-c", "read _; kill -s KILL 0"}}, out, err, 0, &lifeline_);
    if (leader) id_ = *leader;
  }
  ProcessGroup(const ProcessGroup&) = delete;
  ProcessGroup& operator=(const ProcessGroup&) = delete;
  // What a command has left running on purpose stays.
  ~ProcessGroup() {
    if (id_) killAndReap(*id_);
  }

  // None on a machine with no shell.
  std::optional<pid_t> id() const { return id_; }
  void killAll() const {
    if (id_) kill(-*id_, SIGKILL);
  }

 private:
  Pipe lifeline_;
  std::optional<pid_t> id_;
};

// Returns whether there was anything to read.
bool readSome(Pipe& out, Pipe& err, int milliseconds) {
  constexpr size_t keptErrorBytes = 65'536;
  std::array<pollfd, 2> waiting{{{out.reader.get(), POLLIN, 0}, {err.reader.get(), POLLIN, 0}}};
  if (poll(waiting.data(), waiting.size(), milliseconds) <= 0) return false;
  if (waiting[0].revents != 0 && !out.reader.readInto(out.text)) out.reader.reset();
  if (waiting[1].revents != 0 && !err.reader.readInto(err.text)) err.reader.reset();
  if (!out.keepsText) out.text.clear();
  if (err.text.size() > keptErrorBytes) err.text.erase(0, err.text.size() - keptErrorBytes);
  return true;
}

// Returns the wait status. The child's exit ends it, since an agent that it started may hold the pipes open.
Result<int> collect(const Command& command, pid_t child, Pipe& out, Pipe& err) {
  const Instant end = systemClock().now() + command.timeout;
  int status = 0;
  bool exited = false;
  const auto isStopped = [&] { return command.stop != nullptr && command.stop->requested(); };
  while (out.text.size() <= command.maxOutputBytes && systemClock().now() < end && !isStopped()) {
    if (readSome(out, err, exited ? 0 : 5)) continue;
    if (exited) return status;
    const pid_t reaped = waitpid(child, &status, WNOHANG);
    if (reaped < 0) return fail(ErrorKind::denied, "could not be waited for: {}", systemMessage(errno));
    exited = reaped == child;
  }
  if (!exited) killAndReap(child);
  if (isStopped()) return fail(ErrorKind::cancelled, "was cancelled");
  if (out.text.size() > command.maxOutputBytes) {
    return fail(ErrorKind::denied, "printed more than {} bytes", command.maxOutputBytes);
  }
  return fail(ErrorKind::denied, "did not end within {}", formatDuration(command.timeout));
}

std::string lastWords(const std::string& errors) {
  constexpr size_t longest = 600;
  std::string text(trim(redact(errors)));
  if (text.size() > longest) text = "..." + text.substr(text.size() - longest);
  for (char& c : text) {
    if (c < ' ' || c > '~') c = ' ';
  }
  return text;
}

struct Run {
  CommandExit exit;
  ErrorKind kind = ErrorKind::denied;  // if it has failed
};

Run run(const Command& command, Pipe& out, std::optional<pid_t> group) {
  if (command.argv.empty() || command.argv[0].empty()) return {{.text = "the command is empty"}};
  Pipe err;
  const auto ended = spawn(command, out, err, group).and_then([&](pid_t child) {
    return collect(command, child, out, err);
  });
  // Arguments are left out, since they can be secret.
  const auto exitWith = [&](std::optional<int> status, const std::string& fate) {
    return CommandExit{status, fmt::format("the command \"{}\" {}", command.argv[0], fate),
                       lastWords(err.text)};
  };
  if (!ended) return {exitWith(std::nullopt, ended.error().message), ended.error().kind};
  const int status = *ended;
  if (WIFSIGNALED(status))
    return {exitWith(std::nullopt, fmt::format("was ended by signal {}", WTERMSIG(status)))};
  return {exitWith(WEXITSTATUS(status), fmt::format("exited with status {}", WEXITSTATUS(status)))};
}

}  // namespace

CommandExit exitOf(const Command& command) {
  Pipe out;
  out.keepsText = false;
  const ProcessGroup group;
  CommandExit exit = run(command, out, group.id()).exit;
  if (!exit.status) group.killAll();
  return exit;
}

Result<std::string> runCommand(const Command& command) {
  Pipe out;
  // It stays in our process group, so that it can ask for a passphrase at the terminal.
  const auto [ended, kind] = run(command, out, std::nullopt);
  if (ended.status == 0) return std::move(out.text);
  return fail(Error{kind, ended.errors.empty() ? ended.text : ended.text + ": " + ended.errors});
}

}  // namespace snp
