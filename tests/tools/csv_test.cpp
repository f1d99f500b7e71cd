#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"
#include "tools/formats/csv.hpp"

namespace weft::test {
namespace {

using formats::CsvOptions;
using TextPairs = std::vector<std::pair<std::string, std::string>>;

std::vector<vec2d> parse_points(const std::string& text, const CsvOptions& options = {}) {
    return formats::read_points_csv(TemporaryDirectory().write("a.csv", text), options);
}

void check_points(std::initializer_list<const char*> texts, const std::vector<vec2d>& expected,
                  const CsvOptions& options = {}) {
    for (const char* text : texts) {
        CAPTURE(text);
        CHECK(parse_points(text, options) == expected);
    }
}

void check_errors(const TextPairs& cases, const CsvOptions& options = {}) {
    for (const auto& [text, expected_message] : cases) {
        CAPTURE(text);
        CHECK_FAILS(UserError, expected_message, parse_points(text, options));
    }
}

TEST_CASE("CSV dialects parse to the same points") {
    for (const char* text :
         {"1.5,-2\n3,4.25\n", "\uFEFF1.5,-2\r\n3,4.25", "# x_m,y_m,w\n1.5, -2, 7\n\n3, 4.25, 7 # end\n",
          "Circuit 2024\r\nx;y;name\r\n1,5;-2;Turn 1, left\r\n;;\r\n3;4,25;\r\n", "sep=;\n1.5;-2\n3;4.25\n",
          "x\ty\r1,5\t-2\r+3\t4,25\r", "\"x\",\"y\"\n\"1,5\",\"-2\"\n\"3\",\"4,25\"\n",
          "2024 layout\n  1.5   -2e0\n  3     4.25\n", "1,5 -2\n3 4,25\n",
          "Monza,,\nx,y,\n1.5,-2,\n3,4.25,\n"}) {
        CAPTURE(text);
        CHECK(parse_points(text) == std::vector<vec2d>{{1.5, -2}, {3, 4.25}});
    }
}

TEST_CASE("CSV titles, comments and labels are not points") {
    check_points({"Imola,1994\n1.5,-2\n3,4.25\n", "24 Hours of Spa,1994\n1.5,-2\n3,4.25\n",
                  "Imola,1994,4.9\n1.5,-2\n3,4.25\n", "2\n1.5 -2\n3 4.25\n",
                  "1994,Imola\nx,y\nm,m\n1.5,-2\n3,4.25\n", "# y is north, x is east\n1.5,-2\n3,4.25\n",
                  "# x and y\n1.5 -2 7\n3 4.25 8\n",
                  "#X,Y\n1.5,-2\n#####\n#TODO\n#9,9\n#S/F line\n3,4.25#end\n",
                  "1.5,-2,#N/A\n\"# a, b\",\n3,4.25,5\" curb\n", "1.5,-2,\"two\n9,9\"\n3,4.25\n",
                  "1.5,\u22122\n3,4.25\n"},
                 {{1.5, -2}, {3, 4.25}});
}

TEST_CASE("a CSV header selects the columns of x and y") {
    check_points({"y,x\n-2,1.5\n4.25,3\n", ",x,y\n7,1.5,-2\n5,3,4.25\n",
                  "# s_m; x_m; y_m\n0; 1.5; -2\n9; 3; 4.25\n", "# y x\n-2,1.5\n4.25,3\n",
                  "# Columns: y x\n-2 1.5\n4.25 3\n", "Y (m) X (m)\n-2 1.5\n4.25 3\n",
                  "Northing\tEasting\n-2\t1.5\n4.25\t3\n", "velX,velY,posX,posY\n8,9,1.5,-2\n9,8,3,4.25\n",
                  "name,ypos,xpos\nTurn #1,-2,1.5\n#N/A,4.25,3\n", "\"y\n(m)\",\"x\n(m)\"\n-2,1.5\n4.25,3\n",
                  "ds,x,y,curvature\nm,m,m,1/m\n,1.5,-2,\n6,3,4.25,0\n", "N (m),E (m)\n-2,1.5\n4.25,3\n",
                  "id,a,b\n9,1.5,-2\n4,3,4.25\n", ",Unnamed: 0,0,1\n0,0,1.5,-2\n1,1,3,4.25\n",
                  "left_y,left_x\n-2,1.5\n4.25,3\n", ",0,1\n0,1.5,-2\n1,3,4.25\n", ",1.5,-2\n,3,4.25\n"},
                 {{1.5, -2}, {3, 4.25}});
    check_points({"x,y,name\n1,5,8,a\n2,9,7,b\n3,6,1,c\n", "0,5,8\n1,9,7\n2,6,1\n"},
                 {{5, 8}, {9, 7}, {6, 1}});
    check_errors(
        {{"left_x,left_y,right_x,right_y\n1.5,2,3,4\n", R"(a.csv:1: both "left_x" and "right_x" could be x)"},
         {"a,b,vel_x,vel_y\n1.5,2,3,4\n", R"(both "a" and "vel_x" could be x)"},
         {"s,x,z\n1.5,2,3\n", R"(the header names only one coordinate, "x" in column 1)"},
         {"lat,lon\n44.3,11.7\n", "latitude and longitude must be projected"},
         {"id,x,y\n1,5,8,2\n2,9,7,2\n3,6,1,2\n", "its first name could belong to column 0 or 1"},
         {"0,5,8\n2.5,9,7\n4,6,1\n9,2,2\n", "a.csv:1: column 0 is monotonic"},
         {"4,6,1\n9,2,2\n0,5,8\n2.5,9,7\n", "a.csv:1: column 0 is monotonic"}});
}

TEST_CASE("CSV options resolve an ambiguous file") {
    const std::vector<vec2d> expected{{1.5, -2}, {3, 4.25}};
    check_points({"x,y,u,v\n8,9,-2,1.5\n9,8,4.25,3\n"}, expected, {.columns = {{"v", "u"}}});
    check_points({"x,y,u,v\n8,9,-2,1.5\n9,8,4.25,3\n", "8,9,-2,1.5\n9,8,4.25,3\n"}, expected,
                 {.columns = {{3UZ, 2UZ}}});
    check_errors({{"x,y\n1,2\n", R"("columns" has the name "u", but 0 columns have that name)"}},
                 {.columns = {{"u", "y"}}});
    check_errors({{"x,y\n1,2\n", "selects column 0 for both x and y"}}, {.columns = {{"x", 0UZ}}});

    check_errors({{"0,1\n1.5,-2\n3,4.25\n", "a.csv:1: the line could be a point or a header"},
                  {"Imola\n0;1;2\n1,5;-2;7\n", "a.csv:2: the line could be a point or a header"},
                  {"1,2\n1.5,-2\n3.0,4.25\n", "a.csv:1: the line could be a point or a header"}});
    check_points({"0,1\n1.5,-2\n3,4.25\n", "Imola\n0,1\n1.5,-2\n3,4.25\n", "7,9\n1.5,-2\n3,4.25\n",
                  "# x,y\n1.5,-2\n3,4.25\n"},
                 expected, {.has_header = true});
    check_points({"0,1\n3,4\n"}, {{0, 1}, {3, 4}}, {.has_header = false});
    check_points({"x,y\n0,1\n3,4\n"}, {{0, 1}, {3, 4}});

    check_points({"\"3,000\",250\n"}, {{3000, 250}}, {.decimal_mark = '.'});
    check_points({"\"3,000\",250\n"}, {{3, 250}}, {.decimal_mark = ','});
    check_errors({{"1,5;2\n", R"("1,5" is not a number with the decimal mark '.')"}}, {.decimal_mark = '.'});
}

TEST_CASE("CSV thousands separators are read if they are unambiguous") {
    check_points({"\"1,250.5\",\"3,000\"\n", "1.250,5;3.000\n", "1250,500;3000\n"}, {{1250.5, 3000}});
    check_points({"1,000,000\t2,500\n"}, {{1e6, 2500}});
    check_points({"1,250;3,000\n", "1.250,3\n", "1.250\t3.000\n"}, {{1.25, 3}});
    check_errors({{"x,y\n250,\"3,000\"\n", R"(a.csv:2: "3,000" is ambiguous: its ',' could be)"},
                  {"1,250\t3,000\n", R"("1,250" is ambiguous)"},
                  {"1,250;300\n", R"("1,250" is ambiguous)"},
                  {"1.250;300\n", R"("1.250" is ambiguous: its '.' could be)"},
                  {"1.5,2\n1,250.5,3\n", "a.csv:2: its commas could be decimal commas"}});
}

TEST_CASE("a CSV row with an error value or a missing value is rejected with its line number") {
    for (const std::string value : {"#N/A", "#DIV/0!", "#NAME?", "#NV", "#\u00A1VALOR!", "####", "Err:502",
                                    "NA", "n/a", "1.#INF", "nan", ""}) {
        for (const std::string& row : {value + ";7\n", "7;" + value + '\n', '"' + value + "\";7\n"}) {
            check_errors({{row + "1;2\n3;4\n", "a.csv:1: "},
                          {"x;y\n" + row + "1;2\n3;4\n", "a.csv:2: "},
                          {"1;2\n3;4\n" + row, "a.csv:3: "}});
        }
    }
    check_errors({{"1,2\n#REF!,#REF!\n3,4\n", R"(a.csv:2: "#REF!" is not a finite number)"},
                  {"#REF!,#REF!\n3,4\n", R"(a.csv:1: "#REF!" is not a finite number)"},
                  {"1 2\n#N/A 7\n3 4\n", R"(a.csv:2: "#N/A" is not a finite number)"},
                  {"1 2 9\n3  9\n", "a.csv:2: the line has 2 numbers and another has 3"}});
}

TEST_CASE("malformed or ambiguous CSV is rejected with its line number") {
    check_errors({{"1,2\n3,four\n", "a.csv:2: \"four\" is not a finite number"},
                  {"1.O,2\n3,4\n", "a.csv:1: \"1.O\" is not a finite number"},
                  {"1,2\r\n\r\nnan,4\r\n", "a.csv:3: \"nan\" is not a finite number"},
                  {"1,2\n3,1e300\n", "a.csv:2: \"1e300\" overflows float32"},
                  {"1,2\n3\n", "a.csv:2: a point needs 2 columns"},
                  {"1;2\n3,4\n5,6\n", "a.csv:1: "},
                  {"1,5,2,25\n3,5,4,75\n", "a.csv:1: its commas could be decimal commas"},
                  {"x,y\n1,2\n3,5,4,75\n", "a.csv:3: its commas could be decimal commas"},
                  {"1,5;2\n1.234;4\n", "a.csv:2: the numbers mix decimal points and decimal commas"},
                  {"1,2\n3,4,\"open\n5,6\n", "a.csv:2: a quoted field has no closing quote"},
                  {"x,y\n", "has no line with two numbers"},
                  {std::string("PK\3\4\0\0", 6), "is not UTF-8 or UTF-16 text"},
                  {std::string("\xFF\xFE\0\xD8,\0", 6), "is not UTF-8 or UTF-16 text"}});
}

} // namespace
} // namespace weft::test
