#!/usr/bin/env python3
"""Generates docs/api.md from the public headers. With --check, fails if the page is stale.

Doxygen parses the headers, and this program formats its XML output as Markdown.
"""

import argparse
import difflib
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/api.md"
LINE_WIDTH = 110
INDENT = "    "

CHAPTER_TITLES = {
    "runtime/include": "Runtime",
    "dsl/include": "Kernel language",
    "kernels/include": "Kernel library",
    "tools/include": "C API",
}
PUBLIC_NAMESPACES = {"weft", "weft::elastic", "weft::gate_fault", "weft::track_fault"}
# Installed headers whose macros, or declarations in namespace `weft`, serve only Weft's own layers.
INTERNAL_HEADERS = {
    "builtins",
    "control_macros",
    "float_mode",
    "input_file",
    "integers",
    "join_text",
    "opcodes",
    "spelling",
    "tree_traversal",
}
# Matches a declaration that users cannot call without an internal type, or that implements a range-based
# `for`. `ir::Symbol` is exempt because `AnyKernel::parameters` returns it.
INTERNAL_DECLARATION = re.compile(
    r"\b(runtime|dynamic|source|codegen)::|\bir::(?!Symbol\b)|\(detail::\w+&|\b(Iterator|End)\b"
)
INTERNAL_MACRO = re.compile(r"WEFT_DETAIL_\w+|WEFT_H")
# The name prefix of the placeholder declarations that carry comments which belong to no declaration.
NOTE_PREFIX = "weft_note_"

DOXYGEN_CONFIGURATION = """
INPUT = include
STRIP_FROM_PATH = include
RECURSIVE = YES
EXTRACT_ALL = YES
SORT_MEMBER_DOCS = NO
TYPEDEF_HIDES_STRUCT = YES
MACRO_EXPANSION = YES
SEARCH_INCLUDES = NO
GENERATE_HTML = NO
GENERATE_LATEX = NO
GENERATE_XML = YES
XML_PROGRAMLISTING = NO
HAVE_DOT = NO
QUIET = YES
WARNINGS = NO
"""

INTRODUCTION = """\
# API reference

The declarations and documentation comments of the public C++ and C API, by header. C++ names are in
namespace `weft` unless a section names another. `<weft/weft.hpp>` includes the runtime and the kernel
language; include each header of the kernel library separately. The [README](../README.md#manual) lists the
guides.

Names in `detail::` are constraints and implicit conversions that user code does not write: for example, a
`detail::Index` parameter takes an `Int` or an integer literal. A trailing `Location` parameter defaults to
the caller's file and line.

`tools/docs/generate_api.py` generates this page. To change it, edit the headers and run that program.
"""


@dataclass(frozen=True)
class Entry:
    """A formatted declaration or note, and its location in a header."""

    header: str
    line_number: int
    lines: list[str]
    namespace: str = ""
    class_name: str | None = None


def encode_comment(text: str, marker: str) -> str:
    """Returns a Doxygen comment with `text` in hexadecimal, so that Doxygen interprets no markup in it."""
    lines = [re.sub(r"^\s*(///?<?|/\*+<?|\*(?!/))? ?|\s*\*/\s*$", "", line) for line in text.splitlines()]
    payload = "\n".join(lines).strip().encode().hex()
    return f"{marker} x{payload} */"


def rewrite_comments(header_text: str, header_index: int) -> str:
    """Converts the documentation comments of a header to encoded ones, and preserves its line numbers.

    Documentation comments are `///` in C++ and `/* */` in C, and also `//` next to a blank line. A comment
    becomes a note if it describes several declarations: if it precedes a blank line, a public namespace, or a
    macro that declares functions and is then undefined.
    """

    def replace_leading(match: re.Match[str]) -> str:
        comment, following_text = match[0], header_text[match.end() :]
        directives = re.match(r"(?:.*(?:NOLINT|clang-format).*\n?)*", comment)
        assert directives is not None
        text = comment[directives.end() :]
        precedes_blank_line = following_text.startswith("\n\n")
        starts_group = header_text.endswith("\n\n", 0, match.start()) and not following_text.startswith("\n#")
        if not text or (re.match(r"\s*//(?!/)", text) and not precedes_blank_line and not starts_group):
            return comment
        macro = re.match(r"\n#define (\w+)", following_text)
        namespace = re.match(r"\nnamespace ([\w:]+)", following_text)
        is_note = (
            precedes_blank_line
            or (namespace is not None and namespace[1] in PUBLIC_NAMESPACES)
            or (macro is not None and f"#undef {macro[1]}\n" in following_text)
        )
        placeholder = f" typedef int {NOTE_PREFIX}{header_index}_{match.start()};" if is_note else ""
        return encode_comment(text, "/**") + placeholder + "\n" * comment.count("\n")

    line_comments = r"^ *//.*(?:\n *//.*)*"
    block_comment = r"^ */\*(?:[^*]|\*(?!/))*\*/$"
    text = re.sub(f"{line_comments}|{block_comment}", replace_leading, header_text, flags=re.MULTILINE)
    trailing_comment = r"///<.*(?:\n *///<.*)*|(?<=[\w,;] ) */\* (?!NOLINT)(?:[^*]|\*(?!/))*\*/$"
    return re.sub(
        trailing_comment,
        lambda match: encode_comment(match[0], "/**<") + "\n" * match[0].count("\n"),
        text,
        flags=re.MULTILINE,
    )


def get_text(element: Element, path: str) -> str:
    child = element.find(path)
    return "" if child is None else " ".join("".join(child.itertext()).split())


def get_location(element: Element) -> tuple[str, int]:
    location = element.find("location")
    assert location is not None
    return location.attrib["file"], int(location.attrib["line"])


def decode_comment(element: Element, width: int) -> list[str]:
    """Returns the documentation comment of `element` as `//` lines of at most `width` columns."""
    description = get_text(element, "briefdescription") + " " + get_text(element, "detaileddescription")
    payloads = dict.fromkeys(re.findall(r"\bx([0-9a-f]+)\b", description))
    text = "\n\n".join(bytes.fromhex(payload).decode() for payload in payloads)
    lines: list[str] = []
    for paragraph in filter(None, text.split("\n\n")):
        lines += ["//"] if lines else []
        lines += wrap_text(" ".join(paragraph.split()), width, "// ", "// ")
    return lines


def wrap_text(text: str, width: int, first_prefix: str = "", prefix: str = INDENT) -> list[str]:
    return textwrap.wrap(
        text,
        width,
        initial_indent=first_prefix,
        subsequent_indent=prefix,
        break_long_words=False,
        break_on_hyphens=False,
    )


def wrap_declaration(declaration: str, width: int) -> list[str]:
    """Wraps `declaration` to `width` columns, after its template head, a parameter or a constraint."""
    if len(single_line := declaration.replace("\n", " ")) <= width:
        return [single_line]
    # Replaces each space at which no break is allowed with NUL, which textwrap treats as a letter.
    joined = re.sub(r"(?<!,) (?!requires\b|&& )", "\0", declaration)
    joined = re.sub(r"(?<=[\w>])<(?:[^<>\n]|<[^<>\n]*>)*>", lambda match: match[0].replace(" ", "\0"), joined)
    return [line.replace("\0", " ") for part in joined.split("\n") for line in wrap_text(part, width)]


def normalize_spacing(code: str) -> str:
    """Converts Doxygen's spacing, as in `Var< T > &x=0`, to that of the headers."""
    code = re.sub(r"(?<=\w)< ", "<", code)
    code = re.sub(r" >", ">", code)
    code = re.sub(r"(?<=[\w>]) (&&|&|\*+) ?(?=\w|\.\.\.)", r"\1 ", code)
    code = re.sub(r"(?<=[\w>]) (&&|&|\*+)(?=$|[,)>])", r"\1", code)
    code = re.sub(r" ?(?<![=!<])=(?!=) ?", " = ", code)
    return code.replace(" ...", "...").replace("*const", "* const").replace("(*", " (*").replace("  ", " ")


def format_template_head(element: Element) -> str:
    parameters = []
    for parameter in element.findall("templateparamlist/param"):
        text = f"{get_text(parameter, 'type')} {get_text(parameter, 'declname')}".strip()
        default = get_text(parameter, "defval")
        parameters.append(normalize_spacing(f"{text}={default}" if default else text))
    return f"template <{', '.join(parameters)}>\n" if parameters else ""


def format_function(member: Element) -> str:
    specifiers = [name for name in ("static", "explicit", "constexpr") if member.get(name) == "yes"]
    if member.get("virt", "non-virtual") != "non-virtual" and "override" not in get_text(
        member, "argsstring"
    ):
        specifiers.insert(0, "virtual")
    result_type = normalize_spacing(get_text(member, "type")).removeprefix("constexpr").strip()
    name = get_text(member, "name")
    if name.startswith("operator "):  # A conversion function, whose name contains a type.
        name = normalize_spacing(name)
    signature = name + normalize_spacing(get_text(member, "argsstring"))
    constraint = re.sub(r":: (\w+) <", r"::\1<", get_text(member, "requiresclause"))
    constraint = constraint.replace(" && true )", ")").replace(" )", ")")
    words = [*specifiers, result_type, signature, f"requires {constraint}" if constraint else ""]
    return format_template_head(member) + " ".join(filter(None, words)) + ";"


def format_variable(member: Element) -> str:
    variable_type = normalize_spacing(get_text(member, "type"))
    if member.get("constexpr") == "yes" and not variable_type.startswith("constexpr"):
        variable_type = f"constexpr {variable_type}"
    if member.get("static") == "yes":
        variable_type = f"static {variable_type}"
    initializer = get_text(member, "initializer")
    if len(initializer) > LINE_WIDTH // 2:
        initializer = "= /* ... */"
    declarator = get_text(member, "name") + normalize_spacing(get_text(member, "argsstring"))
    separator = "" if variable_type.endswith("(*") else " "
    declaration = variable_type + separator + declarator + re.sub(r"^=", " =", initializer)
    return f"{format_template_head(member)}{declaration};"


def format_alias(member: Element) -> str:
    name, aliased_type = get_text(member, "name"), normalize_spacing(get_text(member, "type"))
    if get_text(member, "definition").startswith("using"):
        return f"{format_template_head(member)}using {name} = {aliased_type};"
    separator = "" if aliased_type.endswith("(*") else " "
    return f"typedef {aliased_type}{separator}{name}{normalize_spacing(get_text(member, 'argsstring'))};"


def format_macro(member: Element) -> str:
    name = get_text(member, "name")
    if member.find("param") is not None:
        parameters = (get_text(parameter, "defname") for parameter in member.findall("param"))
        return f"#define {name}({', '.join(parameters)})"
    value = get_text(member, "initializer")
    return f"#define {name} {value}" if value.isdigit() else f"#define {name}"


def format_enum(member: Element, width: int) -> list[str]:
    name, is_scoped = get_text(member, "name"), member.get("strong") == "yes"
    head, tail = (f"enum class {name} {{", "};") if is_scoped else (f"typedef enum {name} {{", f"}} {name};")
    values = member.findall("enumvalue")
    enumerators = [f"{get_text(value, 'name')} {get_text(value, 'initializer')}".strip() for value in values]
    comments = [decode_comment(value, width - len(INDENT)) for value in values]
    if not any(comments):
        return wrap_declaration(f"{head} {', '.join(enumerators)} {tail}", width)
    body = [
        line
        for enumerator, comment in zip(enumerators, comments, strict=True)
        for line in (*comment, f"{enumerator},")
    ]
    return [head, *(INDENT + line for line in body), tail]


def join_entries(entries: list[Entry], header_texts: dict[str, str]) -> list[str]:
    """Concatenates `entries`, with blank lines where the header has them and around comments and classes."""
    lines: list[str] = []
    for previous, entry in zip([None, *entries], entries, strict=False):
        if previous is not None:
            header_lines = header_texts[entry.header].splitlines()[
                previous.line_number - 1 : entry.line_number
            ]
            if (
                entry.header != previous.header
                or "" in header_lines
                or "///<" in "".join(header_lines[:1])
                or entry.lines[0].startswith("//")
                or previous.lines[-1].startswith(("//", "}"))
                or entry.lines[-1].startswith("}")
            ):
                lines.append("")
        lines += entry.lines
    return lines


class ApiIndex:
    """Doxygen's description of the headers."""

    def __init__(self, xml_directory: Path, header_texts: dict[str, str]) -> None:
        self.header_texts = header_texts
        self.compounds: dict[str, Element] = {}
        for compound in ElementTree.parse(xml_directory / "index.xml").findall("compound"):
            identifier = compound.attrib["refid"]
            definition = ElementTree.parse(xml_directory / f"{identifier}.xml").find("compounddef")
            assert definition is not None
            self.compounds[identifier] = definition
        # Alias templates that only abbreviate the signatures of a header, such as `V3<T>` for `Vec<T, 3>`.
        self.abbreviations = {
            f"{name.removeprefix('weft::')}::{get_text(alias, 'name')}<T>": get_text(alias, "type")
            for compound in self.compounds.values()
            if (name := get_text(compound, "compoundname")).startswith("weft::detail::")
            and compound.get("kind") == "namespace"
            for alias in compound.findall("sectiondef/memberdef[@kind='typedef']")
        }

    def format_member(self, member: Element, width: int) -> list[str]:
        """Returns the comment and declaration of `member`, or no lines if it is internal."""
        name, kind = get_text(member, "name"), member.attrib["kind"]
        comment = decode_comment(member, width)
        if name.startswith(NOTE_PREFIX):
            return comment
        if kind == "enum":
            return comment + format_enum(member, width)
        formatters = {
            "function": format_function,
            "variable": format_variable,
            "typedef": format_alias,
            "define": format_macro,
        }
        if kind not in formatters or name.startswith("~") or INTERNAL_MACRO.fullmatch(name):
            return []
        if kind == "define" and f"#undef {name}\n" in self.header_texts[get_location(member)[0]]:
            return []
        declaration = formatters[kind](member)
        if INTERNAL_DECLARATION.search(declaration):
            return []
        for abbreviation, expansion in self.abbreviations.items():
            declaration = declaration.replace(abbreviation, normalize_spacing(expansion))
        return comment + wrap_declaration(declaration, width)

    def collect_members(self, compound: Element, width: int) -> list[Entry]:
        """Returns the public members and nested classes that `compound` itself declares."""
        class_name = get_class_name(compound).partition("<")[0]
        entries = []
        for member in compound.findall("sectiondef/memberdef[@prot='public']"):
            name = get_text(member, "name")
            is_constructor = not get_text(member, "type") and not name.startswith("operator")
            if not is_constructor or name == class_name:  # Doxygen repeats inherited constructors.
                entries.append(Entry(*get_location(member), self.format_member(member, width)))
        for reference in compound.findall("innerclass[@prot='public']"):
            nested_class = self.compounds[reference.attrib["refid"]]
            if not INTERNAL_DECLARATION.search(get_text(nested_class, "compoundname")):
                entries.append(Entry(*get_location(nested_class), self.format_class(nested_class, width)))
        return sorted((entry for entry in entries if entry.lines), key=lambda entry: entry.line_number)

    def format_class(self, compound: Element, width: int) -> list[str]:
        """Returns the public interface of a class.

        The members of a `detail` base are included if it has as many template parameters as the class.
        """
        member_width = width - len(INDENT)
        public_bases: list[str] = []
        members: list[Entry] = []
        for base in compound.findall("basecompoundref[@prot='public']"):
            base_name = normalize_spacing(get_text(base, ".")).removeprefix("weft::")
            base_class = self.compounds.get(base.get("refid", ""))
            if not base_name.startswith("detail::"):
                public_bases.append(f"public {base_name}")
            elif base_class is not None and count_parameters(base_class) == count_parameters(compound):
                members += self.collect_members(base_class, member_width)
        members += self.collect_members(compound, member_width)

        keyword, name = compound.attrib["kind"], get_class_name(compound)
        is_c_struct = "::" not in get_text(compound, "compoundname")
        head = f"{'typedef ' if is_c_struct else format_template_head(compound)}{keyword} {name}"
        head += f" : {', '.join(public_bases)}" if public_bases else ""
        tail = f"}} {name};" if is_c_struct else "};"
        body = [INDENT + line if line else "" for line in join_entries(members, self.header_texts)]
        comment = decode_comment(compound, width)
        if not body:
            return comment + wrap_declaration(f"{head} {{}};" if public_bases else f"{head};", width)
        access = ["public:"] if keyword == "class" else []
        return [*comment, *f"{head} {{".splitlines(), *access, *body, tail]

    def collect_entries(self) -> Iterator[Entry]:
        for scope in self.compounds.values():
            name = get_text(scope, "compoundname")
            if scope.get("kind") == "concept" and name.rpartition("::")[0] in PUBLIC_NAMESPACES:
                declaration = f"{format_template_head(scope)}concept {get_class_name(scope)} = /* ... */;"
                lines = decode_comment(scope, LINE_WIDTH) + wrap_declaration(declaration, LINE_WIDTH)
                yield Entry(*get_location(scope), lines, name.rpartition("::")[0])
            if scope.get("kind") == "file":
                namespace = ""
            elif scope.get("kind") == "namespace" and name in PUBLIC_NAMESPACES:
                namespace = name
            else:
                continue
            # A C++ header declares nothing global but macros and notes. Doxygen also lists the contents of
            # namespaces under a file, and takes each use of WEFT_STRUCT for a function.
            has_declarations = bool(namespace) or name.endswith(".h")
            for member in scope.findall("sectiondef/memberdef"):
                is_note = get_text(member, "name").startswith(NOTE_PREFIX)
                if has_declarations or member.get("kind") == "define" or is_note:
                    yield Entry(*get_location(member), self.format_member(member, LINE_WIDTH), namespace)
            if not has_declarations:
                continue
            for reference in scope.findall("innerclass"):
                compound = self.compounds[reference.attrib["refid"]]
                lines = self.format_class(compound, LINE_WIDTH)
                class_name = get_class_name(compound) if namespace else None
                yield Entry(*get_location(compound), lines, namespace, class_name)


def count_parameters(class_template: Element) -> int:
    return len(class_template.findall("templateparamlist/param"))


def get_class_name(compound: Element) -> str:
    """Returns the unqualified name of a class, with the template arguments of a specialization."""
    name, bracket, arguments = normalize_spacing(get_text(compound, "compoundname")).partition("<")
    return name.rpartition("::")[2] + bracket + arguments


def format_header(header: str, entries: list[Entry], header_texts: dict[str, str]) -> str:
    listed_entries: list[Entry] = []
    namespace = "weft"
    for entry in entries:
        if entry.namespace not in ("", namespace):
            namespace = entry.namespace
            listed_entries.append(Entry(header, entry.line_number, [f"// In namespace {namespace}:"]))
        listed_entries.append(entry)
    code = "\n".join(join_entries(listed_entries, header_texts))
    language = "c" if header.endswith(".h") else "c++"
    return f"### `<{header}>`\n\n```{language}\n{code}\n```\n"


def format_index_row(header: str, entries: list[Entry]) -> str:
    anchor = re.sub(r"[^\w-]", "", header.lower())
    class_names = dict.fromkeys(entry.class_name.partition("<")[0] for entry in entries if entry.class_name)
    return f"| [`<{header}>`](#{anchor}) | {', '.join(f'`{name}`' for name in class_names)} |"


def parse_headers(header_texts: dict[str, str]) -> list[Entry]:
    """Runs Doxygen on `header_texts`, which maps include paths to contents. Returns the public entries."""
    with tempfile.TemporaryDirectory() as directory:
        for header_index, (header, text) in enumerate(header_texts.items()):
            copy_path = Path(directory, "include", header)
            copy_path.parent.mkdir(parents=True, exist_ok=True)
            copy_path.write_text(rewrite_comments(text, header_index), encoding="utf-8")
        subprocess.run(["doxygen", "-"], input=DOXYGEN_CONFIGURATION, text=True, cwd=directory, check=True)
        index = ApiIndex(Path(directory, "xml"), header_texts)
    entries = [entry for entry in index.collect_entries() if entry.lines]
    return sorted(entries, key=lambda entry: entry.line_number)


def generate_page() -> str:
    headers_by_directory = {
        directory: sorted(
            path.relative_to(ROOT / directory).as_posix()
            for path in (ROOT / directory).rglob("*")
            if path.suffix in (".h", ".hpp") and path.stem not in INTERNAL_HEADERS
        )
        for directory in CHAPTER_TITLES
    }
    header_texts = {
        header: (ROOT / directory / header).read_text(encoding="utf-8")
        for directory, headers in headers_by_directory.items()
        for header in headers
    }
    entries = parse_headers(header_texts)
    index_rows, sections = ["| Header | Classes |", "|---|---|"], []
    for directory, title in CHAPTER_TITLES.items():
        sections.append(f"## {title}\n")
        for header in headers_by_directory[directory]:
            header_entries = [entry for entry in entries if entry.header == header]
            if any(not entry.lines[-1].startswith("//") for entry in header_entries):
                index_rows.append(format_index_row(header, header_entries))
                sections.append(format_header(header, header_entries, header_texts))
    return "\n".join([INTRODUCTION, *index_rows, "", *sections])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare the page and do not write it")
    arguments = parser.parse_args()
    if shutil.which("doxygen") is None:
        print("doxygen is not on the PATH; install the package `doxygen`", file=sys.stderr)
        return 2
    expected_text = generate_page()
    if not arguments.check:
        PAGE.write_text(expected_text, encoding="utf-8")
        return 0
    actual_text = PAGE.read_text(encoding="utf-8") if PAGE.exists() else ""
    if actual_text == expected_text:
        return 0
    sys.stderr.writelines(
        difflib.unified_diff(
            actual_text.splitlines(keepends=True), expected_text.splitlines(keepends=True), "page", "headers"
        )
    )
    print("docs/api.md is stale; run tools/docs/generate_api.py", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
