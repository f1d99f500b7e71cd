// A build step that gives a shared library private copies of its dependencies:
//
//   isolate_libraries CLIENT OUTPUT_DIRECTORY LIBRARY...
//
// The dynamic loader loads one library per soname, and binds each symbol to its first definition in the
// process. A dependency therefore conflicts with a host program's other version of it, unless both its soname
// and its symbols differ. This program writes such a copy of each LIBRARY, and renames the references in
// CLIENT. patchelf can rename symbols only since version 0.18, which Debian 12 lacks.

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <format>
#include <fstream>
#include <iostream>
#include <map>
#include <span>
#include <vector>

namespace {

namespace fs = std::filesystem;

/// Maps each original name to its replacement, which has the same length.
using NameMap = std::map<std::string, std::string>;

/// A 64-bit ELF shared library whose dynamic string table is edited in place.
class ElfLibrary {
public:
    explicit ElfLibrary(const fs::path& path) : path_(path), bytes_(fs::file_size(path)) {
        std::ifstream(path, std::ios::binary).read(bytes_.data(), std::ssize(bytes_));
        const Elf64_Ehdr header = read_table<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr)).front();
        require(std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64,
                "it is not a 64-bit ELF file");
        const auto sections = read_table<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
        const auto find_section = [&](Elf64_Word type) {
            const auto section = std::ranges::find(sections, type, &Elf64_Shdr::sh_type);
            require(section != sections.end(), std::format("it has no section of type {:#x}", type));
            return *section;
        };
        find_section(SHT_GNU_HASH); // `rename_definitions` does not preserve the System V hash.
        const Elf64_Shdr symbols = find_section(SHT_DYNSYM);
        const Elf64_Shdr entries = find_section(SHT_DYNAMIC);
        const Elf64_Off strings_offset = sections.at(symbols.sh_link).sh_offset;
        for (const Elf64_Sym& symbol : read_table<Elf64_Sym>(symbols.sh_offset, symbols.sh_size)) {
            if (symbol.st_name != 0 && symbol.st_shndx != SHN_ABS) { // Version names are absolute symbols.
                char* const name = &bytes_.at(strings_offset + symbol.st_name);
                (symbol.st_shndx == SHN_UNDEF ? references_ : definitions_).emplace(name, name);
            }
        }
        for (const Elf64_Dyn& entry : read_table<Elf64_Dyn>(entries.sh_offset, entries.sh_size)) {
            if (entry.d_tag == DT_NEEDED) {
                char* const name = &bytes_.at(strings_offset + entry.d_un.d_val);
                references_.emplace(name, name);
            } else if (entry.d_tag == DT_SONAME) {
                soname_ = &bytes_.at(strings_offset + entry.d_un.d_val);
            }
        }
        require(soname_ != nullptr && std::string_view(soname_).starts_with("lib"),
                "its soname does not start with \"lib\"");
    }

    std::string get_soname() const { return soname_; }

    /// Renames the soname and every defined symbol.
    NameMap rename_definitions() {
        // The GNU hash of a name is a polynomial in 33, so this edit keeps the hash table valid.
        for (const auto& [original, name] : definitions_) {
            require(original.size() > 1, std::format("the symbol name \"{}\" is too short", original));
            name[0] += 1;
            name[1] -= 33;
        }
        NameMap renamed(definitions_.begin(), definitions_.end());
        const std::string original_soname = soname_;
        std::ranges::copy(std::string_view("wf-"), soname_);
        renamed[original_soname] = soname_;
        verify_names(references_, {});
        return renamed;
    }

    /// Renames the undefined symbols and the needed libraries that are in `renamed`.
    void rename_references(const NameMap& renamed) {
        for (const auto& [original, name] : references_) {
            if (renamed.contains(original)) {
                std::ranges::copy(renamed.at(original), name);
            }
        }
        verify_names(references_, renamed);
        verify_names(definitions_, {});
    }

    /// Replaces `path` atomically, because a running process may have it mapped.
    void write_file(const fs::path& path) const {
        const fs::path temporary_path = path.string() + ".tmp";
        std::ofstream file(temporary_path, std::ios::binary);
        file.write(bytes_.data(), std::ssize(bytes_));
        file.close();
        require(file.good(), "cannot write " + temporary_path.string());
        fs::permissions(temporary_path, fs::status(path_).permissions());
        fs::rename(temporary_path, path);
    }

private:
    /// Maps each original name to its address in `bytes_`.
    using NameTable = std::map<std::string, char*>;

    void require(bool condition, const std::string& reason) const {
        if (!condition) {
            throw std::runtime_error(std::format("cannot process {}: {}", path_.string(), reason));
        }
    }

    template <class Entry>
    std::vector<Entry> read_table(std::size_t offset, std::size_t byte_count) const {
        require(offset <= bytes_.size() && byte_count <= bytes_.size() - offset, "it is truncated");
        std::vector<Entry> table(byte_count / sizeof(Entry));
        std::ranges::copy(std::as_bytes(std::span(bytes_)).subspan(offset, table.size() * sizeof(Entry)),
                          std::as_writable_bytes(std::span(table)).begin());
        return table;
    }

    /// A linker may store one name as the suffix of another, so an edit can change a second name.
    void verify_names(const NameTable& names, const NameMap& renamed) const {
        for (const auto& [original, name] : names) {
            require(name == (renamed.contains(original) ? renamed.at(original) : original),
                    std::format("the name \"{}\" shares its bytes with a renamed one", original));
        }
    }

    fs::path path_;
    std::vector<char> bytes_;
    NameTable definitions_;
    NameTable references_;
    char* soname_ = nullptr;
};

} // namespace

int main(int argc, char** argv) try {
    const std::vector<fs::path> arguments(argv + 1, argv + argc);
    if (arguments.size() < 3) {
        throw std::invalid_argument("expected the arguments CLIENT OUTPUT_DIRECTORY LIBRARY...");
    }
    const fs::path& output_directory = arguments[1];
    fs::create_directories(output_directory);
    NameMap renamed;
    for (const fs::path& path : std::span(arguments).subspan(2)) {
        ElfLibrary library(path);
        renamed.merge(library.rename_definitions());
        library.write_file(output_directory / library.get_soname());
    }
    ElfLibrary client(arguments[0]);
    client.rename_references(renamed);
    client.write_file(arguments[0]);
    return 0;
} catch (const std::exception& error) {
    std::cerr << "isolate_libraries: " << error.what() << '\n';
    return 1;
}
