#include "model/settings.h"

#include <algorithm>
#include <array>

namespace snp {
namespace {

constexpr std::array<std::string_view, 5> moveNames = {"surge", "evict", "wait", "leave", "forceDelete"};
constexpr std::array<std::string_view, 3> holdNames = {"never", "afterFirstStep", "beforeRemoval"};

template <class Choice, size_t Count>
std::optional<Choice> choiceNamed(const std::array<std::string_view, Count>& names, std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  return found != names.end() ? std::optional(static_cast<Choice>(found - names.begin())) : std::nullopt;
}

}  // namespace

std::optional<Hold> parseHold(std::string_view name) {
  return choiceNamed<Hold>(holdNames, name);
}

std::string_view nameOf(Hold hold) {
  return holdNames.at(static_cast<size_t>(hold));
}

std::optional<Move> parseMove(std::string_view name) {
  return choiceNamed<Move>(moveNames, name);
}

std::string_view nameOf(Move move) {
  return moveNames.at(static_cast<size_t>(move));
}

}  // namespace snp
