#include "terraform/diagnostics.h"

#include <algorithm>
#include <cstdio>
#include <map>

#include "base/text.h"
#include "model/offers.h"
#include "net/printable.h"

namespace snp::terraform {
namespace {

using Kind = Attribute::Kind;

// Takes `name`, `.name`, `[3]` or `["any text"]` off the front.
std::string takeSegment(std::string_view& path) {
  const auto take = [&path](size_t count) {
    const std::string_view front = path.substr(0, count);
    path.remove_prefix(front.size());
    return front;
  };
  std::string segment;
  if (path.starts_with("[\"")) {
    take(2);
    while (!path.empty() && !path.starts_with('"')) {
      if (path.starts_with("\\\"")) take(1);
      segment += take(1);
    }
    take(2);
    return segment;
  }
  if (path.starts_with('.') || path.starts_with('[')) take(1);
  segment = take(path.find_first_of(".[]"));
  if (path.starts_with(']')) take(1);
  return segment;
}

// The prefix is the level that TF_LOG must allow.
void log(const std::string& text) {
  for (const auto& line : split(printable(text), '\n')) std::fputs(("[INFO] " + line + "\n").c_str(), stderr);
}

// The path with the names of attributes respelt, and the keys of maps not.
std::string shownPath(const Attribute& root, std::string_view path) {
  std::string shown;
  const Attribute* at = &root;
  while (at != nullptr && !path.empty()) {
    const std::string_view before = path;
    const std::string segment = takeSegment(path);
    if (at->kind == Kind::object) {
      shown += (shown.empty() ? "" : ".") + snakeCase(segment);
      at = at->find(segment);
    } else {
      shown += before.substr(0, before.size() - path.size());
      at = at->isCollection() ? &at->element() : nullptr;
    }
  }
  return shown.append(path);
}

}  // namespace

Path pathOf(const Attribute& root, std::string_view path) {
  Path steps;
  for (const Attribute* at = &root; !path.empty();) {
    const std::string segment = takeSegment(path);
    const auto index = parseInteger(segment);
    if (const Attribute* part = at->kind == Kind::object ? at->find(segment) : nullptr) {
      steps.push_back({PathStep::Kind::attribute, part->name});
      at = part;
    } else if (at->kind == Kind::map) {
      steps.push_back({PathStep::Kind::key, segment});
      at = &at->element();
    } else if (at->kind == Kind::list && index) {
      steps.push_back({PathStep::Kind::index, "", *index});
      at = &at->element();
    } else {
      break;
    }
  }
  return steps;
}

void Diagnostics::status(const std::string& line) {
  const std::lock_guard lock(mutex_);
  if (withoutClock(std::exchange(status_, line)) != withoutClock(line)) log(line);
}

void Diagnostics::info(const std::string& text) {
  const std::lock_guard lock(mutex_);
  log(text);
  if (!text.empty()) infos_.push_back(text);
}

void Diagnostics::warn(const std::string& text) {
  log(text);
  addText(false, text);
}

void Diagnostics::add(const Error& error) {
  addText(true, error.message);
}

void Diagnostics::add(const InputProblems& problems) {
  for (const auto& [path, reason] : problems) {
    if (path.empty()) {
      add(true, "Invalid configuration", reason);
    } else {
      const std::string shown = shownPath(root_, path);
      add(true, "Invalid " + shown, fmt::format("{}: {}", shown, withTerraformNames(reason)), path);
    }
  }
}

void Diagnostics::add(const Findings& findings) {
  std::map<std::tuple<Severity, std::string_view, std::string>, Findings> groups;
  for (const auto& finding : findings) {
    // The plan has the notes.
    if (finding.severity() != Severity::note)
      groups[{finding.severity(), finding.code.name, finding.input}].push_back(finding);
  }
  for (const auto& [key, group] : groups) {
    const auto& [severity, code, input] = key;
    // Terraform shows one of all the warnings that share a summary, so it names the subjects.
    std::vector<std::string> subjects;
    for (const auto& finding : group) subjects.push_back(finding.subject);
    add(severity == Severity::blocker, withTerraformNames(fmt::format("{}: {}", code, listSome(subjects))),
        withTerraformNames(describe(group)), input);
  }
  if (const std::string offers = describeOffers(findings, frontEnd()); !offers.empty())
    add(true, "Overrides that would let it go on", offers);
}

void Diagnostics::showInfo(const std::string& summary, const std::string& footer) {
  std::vector<std::string> lines;
  {
    const std::lock_guard lock(mutex_);
    lines.swap(infos_);
  }
  if (lines.empty()) return;
  if (!footer.empty()) lines.push_back("\n" + footer);
  add(false, summary, withTerraformNames(join(lines, "\n")));
}

std::vector<Diagnostic> Diagnostics::all() const {
  const std::lock_guard lock(mutex_);
  return all_;
}

void Diagnostics::add(bool error, const std::string& summary, const std::string& detail,
                      std::string_view path) {
  const std::lock_guard lock(mutex_);
  all_.push_back({error, printable(summary), printable(detail), pathOf(root_, path)});
}

// The first sentence is the summary.
void Diagnostics::addText(bool error, const std::string& text) {
  // Secrets go first, since one that was respelt or cut in two would no longer be recognised.
  const std::string shown = withTerraformNames(printable(text));
  const size_t end = std::min({shown.find(". "), shown.find('\n'), shown.size()});
  std::string_view rest = std::string_view(shown).substr(end);
  if (!rest.empty()) rest.remove_prefix(rest.starts_with('.') ? 2 : 1);
  add(error, shown.substr(0, end), std::string(rest));
}

}  // namespace snp::terraform
