#include "base/device_ids.hpp"

#include <array>
#include <charconv>
#include <cstdint>
#include <cstdio>

#include "base/text.hpp"

namespace hwtap {
namespace {

// Cuts the hexadecimal number after the last `separator` off the text, or takes all of the text.
std::optional<std::uint32_t> take_last(std::string_view& text, char separator, std::uint32_t most) {
  const std::size_t cut = text.rfind(separator);
  const std::string_view digits = text.substr(cut + 1);
  text = text.substr(0, cut == std::string_view::npos ? 0 : cut);
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, 16);
  return error == std::errc{} && end == digits.end() && number <= most ? std::optional(number) : std::nullopt;
}

}  // namespace

std::optional<std::string> pci_address(std::string_view text) {
  text = trim(text);
  const auto function = text.find('.') == std::string_view::npos ? 0 : take_last(text, '.', 7);
  const auto device = take_last(text, ':', 0x1f);
  const auto bus = take_last(text, ':', 0xff);
  const bool has_domain = !text.empty();
  const auto domain = has_domain ? take_last(text, ':', UINT32_MAX) : 0;
  if (!function || !device || !bus || !domain || !text.empty()) return std::nullopt;
  std::array<char, 40> address{};
  (void)std::snprintf(address.data(), address.size(), "%04x:%02x:%02x.%x", *domain, *bus, *device, *function);
  return has_domain ? std::string(address.data()) : '*' + std::string(&address[4]);
}

std::string bare_uuid(std::string_view text) {
  std::string bare = lower_case(trim(text));
  for (const std::string_view prefix : {"gpu-", "0x"}) {
    if (bare.starts_with(prefix)) bare.erase(0, prefix.size());
  }
  std::erase(bare, '-');
  return bare;
}

}  // namespace hwtap
