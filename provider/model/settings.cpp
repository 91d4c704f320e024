#include "model/settings.h"

#include <array>

namespace snp {
namespace {

constexpr std::array<std::string_view, 5> moveNames = {"surge", "evict", "wait", "leave", "forceDelete"};

}  // namespace

std::optional<Move> parseMove(std::string_view name) {
  for (size_t index = 0; index < moveNames.size(); ++index) {
    if (moveNames.at(index) == name) return static_cast<Move>(index);
  }
  return std::nullopt;
}

std::string_view nameOf(Move move) {
  return moveNames.at(static_cast<size_t>(move));
}

}  // namespace snp
