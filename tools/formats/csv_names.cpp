#include "tools/formats/csv_names.hpp"

#include "tools/formats/text.hpp"

#include <algorithm>
#include <array>

namespace weft::formats::csv {
namespace {

/// The first name of each axis is its letter.
constexpr std::string_view axis_names[2][3] = {{"x", "east", "easting"}, {"y", "north", "northing"}};
constexpr std::string_view index_names[] = {"id", "idx", "index", "no", "nr", "number", "row", "unnamed"};
constexpr std::string_view geographic_names[] = {"lat", "latitude", "lon", "lng", "long", "longitude"};
constexpr std::string_view position_words[] = {
    "m",      "mm",     "cm",         "km",     "ft",         "px",         "in",     "meters",
    "metres", "feet",   "p",          "pos",    "position",   "point",      "loc",    "location",
    "coord",  "coords", "coordinate", "center", "centerline", "centreline", "centre", "ref",
    "track",  "world",  "map",        "utm",    "axis"};

/// Splits `name` into lowercase words, at characters other than ASCII letters and at camel-case boundaries.
std::vector<std::string> split_words(std::string_view name) {
    const auto is_lowercase = [](char c) { return c >= 'a' && c <= 'z'; };
    const auto is_uppercase = [](char c) { return c >= 'A' && c <= 'Z'; };
    std::vector<std::string> words;
    for (std::size_t start = 0, k = 0; k <= name.size(); ++k) {
        const bool is_letter = k < name.size() && (is_lowercase(name[k]) || is_uppercase(name[k]));
        if (!is_letter || (k > start && is_uppercase(name[k]) && is_lowercase(name[k - 1]))) {
            if (k > start) {
                words.push_back(to_lowercase(name.substr(start, k - start)));
            }
            start = is_letter ? k : k + 1;
        }
    }
    return words;
}

bool is_position_word(std::string_view word) {
    return std::ranges::contains(position_words, word);
}

NameMatch match_axis_name(std::string_view name, int axis) {
    if (std::ranges::contains(axis_names[axis], to_lowercase(name))) {
        return NameMatch::Exact;
    }
    const std::string_view letter = axis_names[axis][0];
    std::vector<std::string> words = split_words(name);
    auto axis_word = std::ranges::find_first_of(words, axis_names[axis]);
    if (axis_word == words.end()) { // The letter may be joined to a word, as in "xpos".
        axis_word = std::ranges::find_if(words, [&](std::string_view word) {
            return (word.starts_with(letter) && is_position_word(word.substr(1))) ||
                   (word.ends_with(letter) && is_position_word(word.substr(0, word.size() - 1)));
        });
    }
    if (axis_word == words.end()) {
        return NameMatch::None;
    }
    words.erase(axis_word);
    return std::ranges::all_of(words, is_position_word) ? NameMatch::Position : NameMatch::Qualified;
}

/// Returns the columns whose name is `letter`, with an optional unit.
std::vector<std::size_t> find_letter_columns(const Fields& names, std::string_view letter) {
    std::vector<std::size_t> columns;
    for (std::size_t column = 0; column < names.size(); ++column) {
        std::vector<std::string> words = split_words(names[column]);
        std::erase_if(words, is_position_word);
        if (words.size() == 1 && words[0] == letter) {
            columns.push_back(column);
        }
    }
    return columns;
}

} // namespace

AxisColumns find_axis_columns(const Fields& names, int axis) {
    AxisColumns best;
    for (std::size_t column = 0; column < names.size(); ++column) {
        if (const NameMatch match = match_axis_name(names[column], axis); match < best.match) {
            best = {match, {column}};
        } else if (match == best.match && match != NameMatch::None) {
            best.columns.push_back(column);
        }
    }
    if (best.match == NameMatch::None) { // "E" and "N" denote the easting and the northing only as a pair.
        const std::array compass_columns{find_letter_columns(names, "e"), find_letter_columns(names, "n")};
        if (!compass_columns[0].empty() && !compass_columns[1].empty()) {
            return {NameMatch::Position, compass_columns[axis]};
        }
    }
    return best;
}

bool is_index_name(std::string_view name) {
    const std::vector<std::string> words = split_words(name);
    return name.empty() || std::ranges::find_first_of(words, index_names) != words.end();
}

bool is_geographic_name(std::string_view name) {
    const std::vector<std::string> words = split_words(name);
    return std::ranges::find_first_of(words, geographic_names) != words.end();
}

} // namespace weft::formats::csv
