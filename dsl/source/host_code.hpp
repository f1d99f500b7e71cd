#pragma once

#include "dsl/source/syntax/tokens.hpp"

#include <set>

namespace weft::source {

class Library;
class Module;

/// A simple statement, or the header of a compound statement without its colon.
struct HostStatement {
    Tokens tokens;
    const Module* module = nullptr;
    const Token* function = nullptr; ///< The `def` of the outermost enclosing function.
    std::string_view class_name;     ///< The innermost enclosing class.
    bool is_conditional = false;     ///< Whether it is inside a function or a control-flow statement.
};

/// The Python code that may run when a module is imported: the top level of that module and of the files that
/// it imports, and each function that this code mentions by its name or by the name of its class.
struct HostCode {
    std::vector<HostStatement> statements;    ///< The unconditional ones are in execution order.
    std::set<std::string_view> defined_names; ///< The names of all functions and classes.
};

/// Loads every file that `root` imports, directly or indirectly.
HostCode collect_host_code(Library& library, const Module& root);

} // namespace weft::source
