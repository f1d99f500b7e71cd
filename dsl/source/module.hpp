#pragma once

#include "dsl/source/mutations.hpp"
#include "dsl/source/syntax/tree.hpp"

#include <weft/dsl/source.hpp>

#include <deque>
#include <limits>
#include <map>
#include <mutex>
#include <optional>

/// The definitions in a source file. A definition is parsed only when a kernel uses it, so host code may be
/// arbitrary Python.
namespace weft::source {

class Module;
struct Scope;

/// A statement that binds a name.
struct Definition {
    enum class Kind : std::uint8_t {
        Assignment,
        Import,
        Kernel,
        Function,
        Gradient, ///< A `@wp.func_grad`.
        Struct,
        Class,
        HostFunction,
        Unknown, ///< Assigned by code that is not evaluated.
    };

    Kind kind = Kind::Unknown;
    const Token* name = nullptr;
    const Scope* scope = nullptr;
    Tokens statement; ///< From the first token of the statement to the end of the file.
    Tokens decorator;
    std::string module; ///< The imported module's name, including leading dots.
    std::string_view member;
    const Scope* body = nullptr; ///< The scope of a class body.

    /// The file offset of the statement, which determines the definitions that are visible to it.
    std::size_t offset() const { return statement.front().position.offset; }
};

inline constexpr std::size_t end_of_file = std::numeric_limits<std::size_t>::max();

/// The top level of a file, or the body of a class.
struct Scope {
    Module* module = nullptr;
    const Scope* parent = nullptr;
    std::string_view class_name;
    std::deque<Definition> definitions; ///< In source order.
    std::map<std::string_view, std::vector<const Definition*>> by_name;

    /// The definitions of `name` whose statements start before `offset`.
    std::span<const Definition* const> find(std::string_view name, std::size_t offset = end_of_file) const;
};

/// Returns the fields of `struct_definition` in source order.
std::vector<const Definition*> collect_fields(const Definition& struct_definition);

/// Finds the definitions in `tokens`, and appends to `scopes` the module's scope and one scope per class.
/// Returns the module's scope.
const Scope& scan_definitions(Module& module, Tokens tokens, std::deque<Scope>& scopes);

class Module {
public:
    /// Imports are resolved relative to `directory`. Without one, the module cannot import files.
    Module(SourceText text, std::optional<std::filesystem::path> directory);

    const std::string& name() const { return text_.name; }
    const std::optional<std::filesystem::path>& directory() const { return directory_; }
    const Scope& scope() const { return *scope_; }
    Tokens tokens() const { return tokens_; }
    /// The last component of the dotted name by which Python imports the file.
    std::string import_name() const;

    /// Returns the syntax tree of `definition`, which is parsed on first use and cached.
    const Node& get_syntax_tree(const Definition& definition);

private:
    SourceText text_;
    std::optional<std::filesystem::path> directory_;
    std::vector<Token> tokens_;
    std::deque<Scope> scopes_;
    const Scope* scope_;
    std::map<const Token*, Node> syntax_trees_;
};

/// Whether Weft implements the top-level package `name` itself, instead of reading it from a file.
bool is_known_library(std::string_view name);

/// A root module and the modules that it imports. Lock `mutex` while accessing any of them.
class Library : public std::enable_shared_from_this<Library> {
public:
    explicit Library(Source::FileObserver observer) : observer_(std::move(observer)) {}

    Module& add_text(std::string name, std::string_view text);
    Module& add_file(const std::filesystem::path& path);

    /// Loads the module `dotted_name` relative to the directory of `importer`. Returns null if there is no
    /// such file.
    Module* find_import(const Module& importer, std::string_view dotted_name);

    /// The `@wp.func_grad` definitions of all loaded modules.
    const std::vector<const Definition*>& gradients() const { return gradients_; }

    /// These analyze the root module and its imports on first use.
    const HostCode& get_host_code();
    const Mutations& get_mutations();

    std::recursive_mutex mutex;

private:
    Module& register_gradients(Module& module);

    Source::FileObserver observer_;
    std::deque<Module> modules_;
    std::vector<const Definition*> gradients_;
    std::map<std::filesystem::path, Module*> files_;
    std::optional<HostCode> host_code_;
    std::optional<Mutations> mutations_;
};

} // namespace weft::source
