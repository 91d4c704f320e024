#include "cloud/eks/profiles.h"

#include <optional>

#include <absl/strings/str_replace.h>
#include "base/text.h"
#include "net/user_file.h"

namespace snp::eks {
namespace {

// The config file says "[profile x]", and has sections of other kinds too.
std::string profileNameOf(std::string_view section, bool configFile) {
  section = trim(section);
  if (!configFile || section == "default") return std::string(section);
  const auto words = splitCommand(section);
  return words && words->size() == 2 && words->front() == "profile" ? words->back() : "";
}

// As the Go SDK reads it: without a comment that follows a blank, and without the quotes around it.
std::string_view bareValue(std::string_view value) {
  for (const char* start : {" #", " ;", "\t#", "\t;"}) value = trim(value.substr(0, value.find(start)));
  const bool isQuoted =
      value.size() >= 2 && value.front() == value.back() && (value.front() == '"' || value.front() == '\'');
  return isQuoted ? value.substr(1, value.size() - 2) : value;
}

Result<> readInto(Profiles& profiles, const char* variable, const char* usualPath, bool configFile) {
  const std::string named = environmentVariable(variable);
  const std::string path = named.empty() ? usualPath : named;
  if (path == "/dev/null") return {};
  const auto text = readUserFile(path);
  if (!text) return failedWith(text, ErrorKind::notFound) ? Result<>() : fail(text.error());

  std::string profile;
  size_t keyIndent = std::string::npos;
  int number = 0;
  for (const auto& raw : split(absl::StrReplaceAll(*text, {{"\r\n", "\n"}, {"\r", "\n"}}), '\n')) {
    ++number;
    const std::string_view line = trim(raw);
    const size_t indent = raw.find_first_not_of(" \t");
    // What is indented under a key belongs to that key, as a service's own settings do.
    if (line.empty() || line[0] == '#' || line[0] == ';' || indent > keyIndent) continue;
    if (const size_t end = line.find(']'); line[0] == '[' && end != std::string::npos) {
      profile = profileNameOf(line.substr(1, end - 1), configFile);
      keyIndent = std::string::npos;
      profiles.try_emplace(profile);
      continue;
    }
    const size_t equals = line.find_first_of("=:");
    // The line itself may be a secret.
    if (equals == std::string::npos) {
      return fail(ErrorKind::invalid, "line {} of {} is neither a [section] nor `key = value`", number, path);
    }
    keyIndent = indent;
    const std::string key = lowerCase(trim(line.substr(0, equals)));
    const std::string_view value = trim(line.substr(equals + 1));
    // A command has quotes of its own.
    profiles[profile][key] = key == "credential_process" ? value : bareValue(value);
  }
  profiles.erase("");
  return {};
}

}  // namespace

Result<Profiles> readProfiles() {
  Profiles profiles;
  SNP_TRY(readInto(profiles, "AWS_CONFIG_FILE", "~/.aws/config", true));
  SNP_TRY(readInto(profiles, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", false));
  return profiles;
}

Result<std::vector<std::string>> splitCommand(std::string_view line) {
  std::vector<std::string> words;
  bool inWord = false;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && (c == ' ' || c == '\t')) {
      inWord = false;
      continue;
    }
    if (!inWord) words.emplace_back();
    inWord = true;
    const char next = i + 1 < line.size() ? line[i + 1] : '\0';
    if (c == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')))) {
      words.back() += line[++i];
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) return fail(ErrorKind::invalid, "it has a quote that is not closed");
  return words;
}

}  // namespace snp::eks
