#include "kube/pre_stop.h"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/text.h"

namespace snp::decode {
namespace {

std::string_view programOf(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// ["sleep", "5"] or ["/bin/sh", "-c", "sleep 5; nginx -s quit"].
Duration sleepOf(std::vector<std::string> words) {
  if (words.size() == 3 && programOf(words[0]).ends_with("sh") && words[1] == "-c") {
    const std::string script = words[2];
    const size_t end = std::min(script.find_first_of(";\n|"), script.find("&&"));
    words = absl::StrSplit(script.substr(0, end), ' ', absl::SkipEmpty());
  }
  if (words.size() != 2 || programOf(words[0]) != "sleep") return 0s;
  const std::string& length = words[1];
  return parseDuration(length).value_or(parseDuration(length + "s").value_or(0s));
}

Duration sleepOf(JsonView container) {
  const auto hook = container["lifecycle"]["preStop"];
  if (!hook["sleep"].present()) return sleepOf(hook["exec"]["command"].texts());
  return std::chrono::seconds(std::max(0, hook["sleep"]["seconds"].count()));
}

}  // namespace

Duration preStopSleep(JsonView podSpec) {
  // Ports need not be declared, so any container may be the one that serves.
  std::optional<Duration> shortest;
  for (const auto container : podSpec["containers"].items()) {
    const Duration sleep = sleepOf(container);
    shortest = std::min(sleep, shortest.value_or(sleep));
  }
  return shortest.value_or(0s);
}

}  // namespace snp::decode
