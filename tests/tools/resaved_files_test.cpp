// Saves sample inputs again as Windows tools, spreadsheets and pandas would, and compares the parsed results.

#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tools/formats/csv.hpp"
#include "tools/formats/meshes.hpp"

#include <weft/dsl/join_text.hpp>

#include <format>
#include <numbers>
#include <random>
#include <ranges>

namespace weft::test {
namespace {

std::string replace_all(std::string_view text, std::string_view pattern, std::string_view replacement) {
    return text | std::views::split(pattern) | std::views::join_with(replacement) |
           std::ranges::to<std::string>();
}

std::string encode_utf16(std::string_view ascii_text, std::endian byte_order) {
    std::string bytes;
    for (const char c : ascii_text) {
        bytes += byte_order == std::endian::little ? std::string{c, '\0'} : std::string{'\0', c};
    }
    return bytes;
}

/// Returns `text`, which is ASCII and ends with LF, in each combination of encoding, line ending and final
/// newline.
std::vector<std::string> make_encoded_variants(const std::string& text) {
    std::vector<std::string> variants;
    for (const std::string& lines : {text, text.substr(0, text.size() - 1)}) {
        for (const char* line_ending : {"\n", "\r\n", "\r", "\r\r\n"}) {
            const std::string ascii_text = replace_all(lines, "\n", line_ending);
            const std::string little_endian = encode_utf16(ascii_text, std::endian::little);
            const std::string big_endian = encode_utf16(ascii_text, std::endian::big);
            variants.append_range(std::array{ascii_text, "\uFEFF" + ascii_text, little_endian, big_endian,
                                             "\xFF\xFE" + little_endian, "\xFE\xFF" + big_endian});
        }
    }
    return variants;
}

/// Returns a closed loop whose coordinates are multiples of 0.25.
std::vector<vec2d> make_random_loop(std::mt19937& random) {
    std::vector<vec2d> points(8 + (random() % 8));
    const auto phase = static_cast<double>(random() % 7);
    for (std::size_t k = 0; k < points.size(); ++k) {
        const double angle =
            phase + (2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(points.size()));
        const auto radius = static_cast<double>(6000 + (random() % 100));
        points[k] = {std::round(radius * std::cos(angle)) / 4, std::round(radius * std::sin(angle)) / 4};
    }
    return points;
}

/// A random combination of export settings.
class CsvDialect {
public:
    explicit CsvDialect(std::mt19937& random) {
        separator_ = ",;\t "[random() % 4];
        for (bool* flag :
             {&has_decimal_comma_, &has_quotes_, &has_title_, &has_header_, &has_index_, &has_distance_,
              &has_width_, &has_trailing_separator_, &has_numeric_labels_, &is_y_first_}) {
            *flag = random() % 2 == 0;
        }
        has_numeric_labels_ &= has_header_ && random() % 2 == 0;
        is_y_first_ &= has_header_ && !has_numeric_labels_;
    }

    bool is_ambiguous() const {
        return (has_decimal_comma_ && separator_ == ',' && !has_quotes_) || has_numeric_labels_ ||
               (has_distance_ && !has_header_);
    }

    std::string format_file(const std::vector<vec2d>& points) const {
        std::string text = has_title_ ? format_line({"Imola", "1994"}) : "";
        if (has_header_) {
            std::vector<std::string> names = arrange_fields("", "s_m", "x_m", "y_m", "width");
            for (int label = 0; std::string& name : names | std::views::drop(has_index_ ? 1 : 0)) {
                name = has_numeric_labels_ ? std::to_string(label++) : name;
            }
            text += format_line(names);
        }
        for (const auto& [index, point] : std::views::enumerate(points)) {
            text += format_line(arrange_fields(std::to_string(index),
                                               format_number(12.5 * static_cast<double>(index)),
                                               format_number(point.x), format_number(point.y),
                                               format_number(7.5 + static_cast<double>(index % 3))));
        }
        return text;
    }

private:
    std::string format_number(double value) const {
        return replace_all(std::format("{}", value), ".", has_decimal_comma_ ? "," : ".");
    }

    std::vector<std::string> arrange_fields(const std::string& index, const std::string& distance,
                                            const std::string& x, const std::string& y,
                                            const std::string& width) const {
        std::vector<std::string> fields;
        for (const auto& [is_present, field] : {std::pair(has_index_, index),
                                                {has_distance_, distance},
                                                {true, is_y_first_ ? y : x},
                                                {true, is_y_first_ ? x : y},
                                                {has_width_, width}}) {
            if (is_present) {
                fields.push_back(field);
            }
        }
        return fields;
    }

    std::string format_line(std::vector<std::string> fields) const {
        for (std::string& field : fields) {
            field = has_quotes_ ? std::format("\"{}\"", field) : field;
        }
        return join_text(fields, std::string{separator_}) +
               std::string(has_trailing_separator_ ? 2 : 0, separator_) + '\n';
    }

    char separator_;
    bool has_decimal_comma_ = false;
    bool has_quotes_ = false;
    bool has_title_ = false;
    bool has_header_ = false;
    bool has_index_ = false;
    bool has_distance_ = false;
    bool has_width_ = false;
    bool has_trailing_separator_ = false;
    bool has_numeric_labels_ = false;
    bool is_y_first_ = false;
};

TEST_CASE("a resaved circuit parses to the same points, or is rejected as ambiguous") {
    const TemporaryDirectory directory;
    std::mt19937 random(1);
    for (int iteration = 0; iteration < 1500; ++iteration) {
        const std::vector<vec2d> expected = make_random_loop(random);
        const CsvDialect dialect(random);
        const std::string text = dialect.format_file(expected);
        CAPTURE(iteration, text);
        try {
            const std::vector<vec2d> actual = formats::read_points_csv(directory.write("a.csv", text));
            CHECK(actual == expected);
        } catch (const UserError& error) {
            CAPTURE(error.what());
            CHECK(dialect.is_ambiguous());
            CHECK_THAT(error.what(), has_substring("a.csv:"));
        }
    }
}

TEST_CASE("a resaved circuit parses to the same points in every encoding") {
    const TemporaryDirectory directory;
    const std::filesystem::path path =
        std::filesystem::path(get_environment_variable("WEFT_EXAMPLES_DIR")) / "circuit.csv";
    const std::vector<vec2d> expected = formats::read_points_csv(path);
    for (const std::string& bytes : make_encoded_variants(read_file(path))) {
        CHECK(formats::read_points_csv(directory.write("a.csv", bytes)) == expected);
    }
}

/// The files of one mesh, as pairs of name and text.
using MeshFiles = std::vector<std::pair<std::string, std::string>>;

std::vector<MeshFiles> make_sample_meshes() {
    return {
        {{"a.obj", "# A square\nv 0 0 0\nv 1.5 0 0\nv 1.5 2.25 0\nv 0 2.25 0\nvn 0 0 1\nf 1 2 3\nf 1 3 4\n"}},
        {{"a.node", "4 3 0 1\n1 0 0 0 1\n2 1.5 0 0 1\n3 0 2.25 0 0\n4 0 0 0.5 1\n"},
         {"a.ele", "1 4 0\n1 1 2 3 4\n"}},
        {{"a.msh",
          "$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Comments\nA tetrahedron\n$EndComments\n$Nodes\n4\n1 0 0 0\n"
          "2 1.5 0 0\n3 0 2.25 0\n4 0 0 0.5\n$EndNodes\n$Elements\n1\n1 4 0 1 2 3 4\n$EndElements\n"}},
        {{"a.msh",
          "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Nodes\n1 4 1 4\n3 1 0 4\n1\n2\n3\n4\n0 0 0\n1.5 0 0\n"
          "0 2.25 0\n0 0 0.5\n$EndNodes\n$Elements\n1 1 1 1\n3 1 4 1\n1 1 2 3 4\n$EndElements\n"}}};
}

/// Applies `transform` to the text of each of `files`, and returns the parsed geometry.
auto read_transformed_mesh(const MeshFiles& files,
                           const std::function<std::string(const std::string&)>& transform) {
    const TemporaryDirectory directory;
    for (const auto& [name, text] : files) {
        directory.write(name, transform(text));
    }
    const elastic::Body body = formats::read_mesh(directory / files[0].first);
    return std::tuple(body.vertices, body.tets, body.triangles);
}

TEST_CASE("a resaved mesh parses to the same body in every encoding") {
    for (const MeshFiles& files : make_sample_meshes()) {
        const auto expected = read_transformed_mesh(files, std::identity());
        const std::size_t variant_count = make_encoded_variants("\n").size();
        for (std::size_t variant = 0; variant < variant_count; ++variant) {
            CAPTURE(files[0].second, variant);
            CHECK(read_transformed_mesh(files, [&](const std::string& text) {
                return make_encoded_variants(text)[variant];
            }) == expected);
        }
        CHECK(read_transformed_mesh(files, [](const std::string& text) {
            return replace_all(replace_all(text, " ", "\t"), "\n", "\t\t\n");
        }) == expected);
    }
}

std::string add_index_column(const std::string& text) {
    std::string result;
    for (const auto& [index, line] :
         std::views::enumerate(std::views::split(text.substr(0, text.size() - 1), '\n'))) {
        result += std::format("{} {}\n", index, std::string_view(line));
    }
    return result;
}

TEST_CASE("a resaved mesh with spreadsheet syntax parses to the same body, or is rejected") {
    using Replacements = std::vector<std::pair<const char*, const char*>>;
    std::vector<std::function<std::string(const std::string&)>> transforms{
        add_index_column, [](const std::string& text) { return "Bracket 2024\n" + text; },
        [](const std::string& text) {
        return replace_all('"' + replace_all(text, " ", "\" \""), "\n", "\"\n\"");
    }};
    for (const Replacements& replacements : std::vector<Replacements>{{{" ", ","}},
                                                                      {{" ", ","}, {"\n", ",,\n"}},
                                                                      {{".", ","}},
                                                                      {{".", ","}, {" ", ","}},
                                                                      {{".", ","}, {" ", ";"}},
                                                                      {{".", ","}, {" ", "\t"}}}) {
        transforms.emplace_back([=](std::string text) {
            for (const auto& [pattern, replacement] : replacements) {
                text = replace_all(text, pattern, replacement);
            }
            return text;
        });
    }
    for (const MeshFiles& files : make_sample_meshes()) {
        for (const auto& transform : transforms) {
            CAPTURE(transform(files[0].second));
            const auto expected = read_transformed_mesh(files, std::identity());
            try {
                const auto actual = read_transformed_mesh(files, transform);
                CHECK(actual == expected);
            } catch (const UserError& error) {
                CHECK_THAT(error.what(), has_substring(files[0].first));
            }
        }
    }
}

} // namespace
} // namespace weft::test
