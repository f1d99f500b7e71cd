#include "dsl/source/module.hpp"

#include <weft/dsl/input_file.hpp>

namespace weft::source {

namespace fs = std::filesystem;

std::span<const Definition* const> Scope::find(std::string_view name, std::size_t offset) const {
    const auto found = by_name.find(name);
    if (found == by_name.end()) {
        return {};
    }
    return {found->second.begin(), std::ranges::lower_bound(found->second, offset, {}, &Definition::offset)};
}

std::vector<const Definition*> collect_fields(const Definition& struct_definition) {
    std::vector<const Definition*> fields;
    for (const Definition& member : struct_definition.body->definitions) {
        if (member.kind == Definition::Kind::Assignment && member.statement[1].is(":")) {
            fields.push_back(&member);
        }
    }
    return fields;
}

Module::Module(SourceText text, std::optional<fs::path> directory)
    : text_(std::move(text)), directory_(std::move(directory)), tokens_(tokenize(text_)),
      scope_(&scan_definitions(*this, tokens_, scopes_)) {}

std::string Module::import_name() const {
    const fs::path path(name());
    return path.stem() == "__init__" ? path.parent_path().filename() : path.stem();
}

const Node& Module::get_syntax_tree(const Definition& definition) {
    const Token* first = definition.statement.data();
    if (!syntax_trees_.contains(first)) {
        syntax_trees_.emplace(first, parse_statement(definition.statement));
    }
    return syntax_trees_.at(first);
}

bool is_known_library(std::string_view name) {
    return name == "warp" || name == "math" || name == "numpy" || name == "typing";
}

const HostCode& Library::get_host_code() {
    if (!host_code_) {
        host_code_ = collect_host_code(*this, modules_.front());
    }
    return *host_code_;
}

const Mutations& Library::get_mutations() {
    if (!mutations_) {
        mutations_.emplace(get_host_code());
    }
    return *mutations_;
}

Module& Library::add_text(std::string name, std::string_view text) {
    return register_gradients(modules_.emplace_back(SourceText(std::move(name), text), std::nullopt));
}

Module& Library::register_gradients(Module& module) {
    for (const Definition& definition : module.scope().definitions) {
        if (definition.kind == Definition::Kind::Gradient) {
            gradients_.push_back(&definition);
        }
    }
    return module;
}

Module& Library::add_file(const fs::path& path) {
    if (observer_) {
        observer_(path);
    }
    std::ifstream file = open_input(path);
    Module*& module = files_[fs::canonical(path)];
    if (module == nullptr) {
        std::string bytes(std::min<std::size_t>(fs::file_size(path), max_file_bytes + 1), '\0');
        bytes.resize(file.read(bytes.data(), std::ssize(bytes)).gcount());
        module =
            &register_gradients(modules_.emplace_back(SourceText(path.string(), bytes), path.parent_path()));
    }
    return *module;
}

Module* Library::find_import(const Module& importer, std::string_view dotted_name) {
    if (!importer.directory()) {
        return nullptr;
    }
    fs::path path = *importer.directory();
    for (; dotted_name.starts_with(".."); dotted_name.remove_prefix(1)) {
        path /= "..";
    }
    std::string relative_path(dotted_name.substr(dotted_name.starts_with('.') ? 1 : 0));
    std::ranges::replace(relative_path, '.', '/');
    for (const fs::path& candidate : {path / (relative_path + ".py"), path / relative_path / "__init__.py"}) {
        if (std::error_code error; fs::exists(candidate, error)) {
            return &add_file(candidate);
        }
    }
    if (observer_) {
        observer_(path / (relative_path + ".py")); // Creating this file would change how the import resolves.
    }
    return nullptr;
}

} // namespace weft::source
