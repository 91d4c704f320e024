#include "kube/quantity.h"

#include <algorithm>

#include "base/text.h"

namespace snp {
namespace {

using Wide = __uint128_t;

constexpr Wide largest = Wide{1} << 56U;
constexpr Wide mostDigits = 1'000'000'000'000'000'000;

// digits * 10^exponent
struct Decimal {
  Wide digits = 0;
  int64_t exponent = 0;
};

// Consumes the number at the start of `text`.
std::optional<Decimal> takeNumber(std::string_view& text) {
  Decimal number;
  bool anyDigit = false;
  bool fraction = false;
  bool cutOff = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    const char next = text.front();
    if (next == '.' && !fraction) {
      fraction = true;
      continue;
    }
    if (next < '0' || next > '9') break;
    anyDigit = true;
    if (number.digits < mostDigits) {
      number.digits = number.digits * 10 + static_cast<Wide>(next - '0');
      if (fraction) --number.exponent;
    } else {
      cutOff = cutOff || next != '0';
      if (!fraction) ++number.exponent;
    }
  }
  if (cutOff) ++number.digits;
  return anyDigit ? std::optional(number) : std::nullopt;
}

std::optional<Decimal> withSuffix(Decimal number, std::string_view suffix) {
  constexpr auto absent = std::string_view::npos;
  if (suffix.empty()) return number;
  if (suffix.size() == 1) {
    const size_t step = std::string_view("num kMGTPE").find(suffix[0]);
    if (step == absent || suffix[0] == ' ') return std::nullopt;
    return Decimal{number.digits, number.exponent + 3 * (static_cast<int64_t>(step) - 3)};
  }
  if (suffix.substr(1) == "i") {
    const size_t step = std::string_view("KMGTPE").find(suffix[0]);
    if (step == absent) return std::nullopt;
    return Decimal{number.digits << (10 * (step + 1)), number.exponent};
  }
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  const auto exponent = parseInteger(suffix.substr(suffix[1] == '+' ? 2 : 1));
  if (!exponent) return std::nullopt;
  return Decimal{number.digits, number.exponent + std::clamp<int64_t>(*exponent, -1000, 1000)};
}

int64_t roundedUp(Decimal number) {
  for (; number.exponent > 0 && number.digits < largest; --number.exponent) number.digits *= 10;
  for (; number.exponent < 0; ++number.exponent) number.digits = (number.digits + 9) / 10;
  return static_cast<int64_t>(std::min(number.digits, largest));
}

}  // namespace

std::optional<int64_t> parseQuantity(std::string_view text, Unit unit) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  auto number = takeNumber(text);
  if (number) number = withSuffix(*number, text);
  if (!number) return std::nullopt;
  if (unit == Unit::thousandths) number->exponent += 3;
  return negative ? -roundedUp(*number) : roundedUp(*number);
}

}  // namespace snp
