// The part of fmt that its headers only declare, for a system that has no libfmt.a.
#include <fmt/format-inl.h>

namespace detail = fmt::detail;

// What formatting numbers as `char` needs from other files.
template detail::locale_ref::locale_ref(const std::locale&);
template std::locale detail::locale_ref::get<std::locale>() const;
template char detail::decimal_point_impl<char>(detail::locale_ref);
template detail::thousands_sep_result<char> detail::thousands_sep_impl<char>(detail::locale_ref);
template detail::dragonbox::decimal_fp<float> detail::dragonbox::to_decimal<float>(float) noexcept;
template detail::dragonbox::decimal_fp<double> detail::dragonbox::to_decimal<double>(double) noexcept;
