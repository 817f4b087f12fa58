#include "io/table/cell.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <spanstream>

#include "io/text.hpp"

namespace kinema::internal {
namespace {

namespace chrono = std::chrono;

// Indexed by `DateOrder`. A dash also stands for a slash or a point.
constexpr std::array date_formats{std::array{"%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y"},
                                  std::array{"%Y-%m-%d", "%m-%d-%Y", "%d-%m-%Y"}};
constexpr std::array utc_offset_formats{"%H:%M", "%H%M", "%H"};

// The length of the prefix of `text` that matches `format`, or 0.
std::size_t match_format(std::string_view text, const char* format, auto& output) {
  std::ispanstream stream(text);
  stream >> chrono::parse(format, output);
  return stream.fail() ? 0 : text.size() - stream.rdbuf()->in_avail();
}

inline bool consume_separator(std::string_view& text, std::string_view separators) {
  const bool found = !text.empty() && std::ranges::count(separators, text[0]) > 0;
  text.remove_prefix(found ? 1 : 0);
  return found;
}

// Removes an unsigned integer of up to `max_digits` digits. Returns -1 if there is none.
inline std::int64_t consume_integer(std::string_view& text, std::size_t max_digits) {
  std::uint64_t value = -1;
  const char* const end = text.data() + std::min(max_digits, text.size());
  text.remove_prefix(std::from_chars(text.data(), end, value).ptr - text.data());
  return static_cast<std::int64_t>(value);
}

double consume_fraction_digits(std::string_view& text) {
  const std::size_t size = text.size();
  const std::int64_t digits = std::max<std::int64_t>(consume_integer(text, 18), 0);
  return static_cast<double>(digits) / powers_of_ten[size - text.size()];
}

double consume_fraction(std::string_view& text, std::string_view separators = ".,") {
  return consume_separator(text, separators) ? consume_fraction_digits(text) : 0;
}

// A number with a decimal comma or a Unicode minus sign.
std::optional<Cell> parse_localized_number(std::string_view text) {
  constexpr std::string_view unicode_minus = "\u2212";
  const bool has_unicode_minus = text.starts_with(unicode_minus);
  const bool has_decimal_comma = text.find(',') < text.size() - 1;
  if (!has_unicode_minus && !has_decimal_comma) {
    return std::nullopt;
  }
  std::string normalized(text);
  if (has_decimal_comma) {
    normalized[text.find(',')] = '.';
  }
  if (has_unicode_minus) {
    normalized.replace(0, unicode_minus.size(), 1, '-');
  }
  return parse_number(normalized).transform([&](double number) {
    return Cell{Cell::Kind::number, number, has_decimal_comma};
  });
}

}  // namespace

inline std::optional<std::int64_t> DateParser::consume_date(std::string_view& text) {
  const std::size_t cached_size = date_.text.size();
  if (cached_size > 0 && text.starts_with(date_.text) &&
      (text.size() == cached_size || !is_digit(text[cached_size]))) {
    text.remove_prefix(cached_size);
    return date_.seconds;
  }
  const auto is_separator = [](char byte) { return byte == '-' || byte == '/' || byte == '.'; };
  const auto end = std::ranges::find_if_not(
      text, [&](char byte) { return is_digit(byte) || is_separator(byte); });
  if (std::count_if(text.begin(), end, is_separator) < 2) {
    return std::nullopt;  // Avoids constructing a stream for a number or a time of day.
  }
  std::string normalized(text.begin(), end);
  std::ranges::replace_if(normalized, is_separator, '-');
  for (const char* format : date_formats[static_cast<std::size_t>(order_)]) {
    chrono::year_month_day date{};
    const std::size_t length = match_format(normalized, format, date);
    if (length > 0 && date.ok() && date.year() >= chrono::year(1000)) {
      const chrono::seconds seconds = chrono::sys_days(date).time_since_epoch();
      date_ = {std::string(text.substr(0, length)), seconds.count()};
      text.remove_prefix(length);
      return date_.seconds;
    }
  }
  return std::nullopt;
}

inline std::optional<std::int64_t> DateParser::parse_utc_offset(std::string_view text) {
  if (text.empty() || text == "Z" || text == "UTC" || text == "GMT") {
    return 0;
  }
  if (text == utc_offset_.text) {
    return utc_offset_.seconds;
  }
  if (text[0] != '+' && text[0] != '-') {
    return std::nullopt;
  }
  for (const char* format : utc_offset_formats) {
    if (chrono::seconds offset{}; match_format(text.substr(1), format, offset) == text.size() - 1) {
      utc_offset_ = {std::string(text), text[0] == '-' ? -offset.count() : offset.count()};
      return utc_offset_.seconds;
    }
  }
  return std::nullopt;
}

// The fields are read as integers, because %H, %M and %S reject elapsed times such as 25:00:00 or
// 75:30.5, a second that was rounded up to 60, and a decimal comma.
inline std::optional<Timestamp> DateParser::parse_time(std::string_view text, bool follows_date) {
  const std::string_view separators = follows_date ? ":.-" : ":";
  std::int64_t hours = consume_integer(text, 2);
  const std::int64_t minutes = consume_separator(text, separators) ? consume_integer(text, 2) : -1;
  const bool has_seconds = consume_separator(text, separators);
  const std::int64_t seconds = has_seconds ? consume_integer(text, 2) : 0;
  if (hours < 0 || minutes < 0 || minutes > 59 || seconds < 0 || seconds > 60) {
    return std::nullopt;
  }
  const bool is_stopwatch = !has_seconds && !follows_date && text.find_first_of(".,") == 0;
  // Two digits after a third colon are the frames of a timecode, and three are milliseconds.
  const double fraction = consume_fraction(text, text.size() == 4 ? ".,:" : ".,");
  if (is_stopwatch) {  // mm:ss.s
    return text.empty() ? std::optional(Timestamp{60 * hours + minutes, fraction}) : std::nullopt;
  }
  text = text.empty() ? text : trim(text);
  if (text.size() == 2 && is_one_of(to_lower_case(text), "am pm")) {
    hours = hours % 12 + (to_lower_case(text) == "pm" ? 12 : 0);
    text = {};
  }
  return parse_utc_offset(text).transform([&](std::int64_t offset) {
    return Timestamp{3600 * hours + 60 * minutes + seconds - offset, fraction};
  });
}

std::optional<Timestamp> DateParser::parse(std::string_view text) {
  const std::optional<std::int64_t> midnight = consume_date(text);
  if (!midnight) {
    return parse_time(text, false);
  }
  if (!consume_separator(text, "T /_-,")) {
    return text.empty() ? std::optional(Timestamp{*midnight}) : std::nullopt;
  }
  consume_separator(text, " ");
  return parse_time(text, true).transform([&](const Timestamp& time) {
    return Timestamp{*midnight + time.integer, time.fraction};
  });
}

std::optional<Timestamp> parse_compact_date(std::string_view text) {
  const std::int64_t digits = consume_integer(text, 8);
  const chrono::year_month_day date(chrono::year(static_cast<int>(digits / 10'000)),
                                    chrono::month(digits / 100 % 100), chrono::day(digits % 100));
  consume_separator(text, "T _-");
  if (digits < 1990'00'00 || digits > 2100'00'00 || !date.ok() || text.size() < 6) {
    return std::nullopt;
  }
  std::int64_t seconds = 0;
  for (const int limit : {24, 60, 61}) {
    const std::size_t size = text.size();
    const std::int64_t field = consume_integer(text, 2);
    if (text.size() + 2 != size || field >= limit) {
      return std::nullopt;
    }
    seconds = 60 * seconds + field;
    consume_separator(text, ":");
  }
  text.remove_suffix(text.ends_with('Z') ? 1 : 0);
  // With other lengths, a plain number may be a Unix time.
  const bool has_valid_length =
      consume_separator(text, ".,_-") || text.empty() || text.size() == 3 || text.size() == 6;
  const double fraction = consume_fraction_digits(text);
  const chrono::seconds midnight = chrono::sys_days(date).time_since_epoch();
  return has_valid_length && text.empty()
             ? std::optional(Timestamp{midnight.count() + seconds, fraction})
             : std::nullopt;
}

Cell parse_cell(std::string_view text, DateParser& date_parser) {
  if (text.empty()) {
    return {};
  }
  if (const auto date = is_digit(text[0]) ? date_parser.parse(text) : std::nullopt) {
    const double seconds = date->to_double();
    return {Cell::Kind::date, seconds, false, date->compute_residual(seconds)};
  }
  if (const auto number = parse_number(text)) {
    return {std::isnan(*number) ? Cell::Kind::missing : Cell::Kind::number, *number};
  }
  if (const auto cell = parse_localized_number(text)) {
    return *cell;
  }
  const std::string word = text.size() <= 7 ? to_lower_case(text) : "";
  if (word == "true" || word == "false") {
    return {Cell::Kind::number, word == "true" ? 1.0 : 0.0};
  }
  const bool is_missing =
      !word.empty() &&
      is_one_of(word, "na n/a <na> null none nat ? - -- #n/a #div/0! #num! #value!");
  return {is_missing ? Cell::Kind::missing : Cell::Kind::text};
}

Cell parse_cell(std::string_view text) {
  DateParser date_parser;
  return parse_cell(text, date_parser);
}

double compute_residual(std::string_view text, const Cell& cell) {
  if (cell.kind != Cell::Kind::number) {
    return cell.residual;
  }
  const Timestamp exact{consume_integer(text, 19), consume_fraction(text)};
  return exact.integer >= 0 && text.empty() ? exact.compute_residual(cell.value) : 0;
}

}  // namespace kinema::internal
