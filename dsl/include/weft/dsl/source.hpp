#pragma once

#include <weft/dsl/function.hpp>

#include <filesystem>
#include <optional>

namespace weft::source {
class Library;
class Module;
} // namespace weft::source

#pragma GCC visibility push(default)

namespace weft {

/// Kernels, functions and structs in Warp's language, parsed from a Python file without executing it. Copies
/// share their state. An error in a definition is thrown only when that definition is requested.
class Source {
public:
    /// Called with the path of each file before it is read, including imported files.
    using FileObserver = std::function<void(const std::filesystem::path&)>;

    /// The actual type for a parameter whose annotation contains `Any`. Rank 0 denotes a by-value argument.
    struct ArgumentType {
        Type type;
        int rank = 0;
    };

    /// Imports are resolved relative to the directory of `path`.
    static Source from_file(const std::filesystem::path& path, FileObserver observer = {});
    /// `name` is used as the file name in messages.
    static Source from_text(std::string_view text, std::string name = "<text>");

    /// Returns a copy whose kernels have deterministic atomics, regardless of the options in the file.
    Source with_deterministic_atomics() const;

    /// These return the names in definition order.
    std::vector<std::string> kernel_names() const;
    std::vector<std::string> function_names() const;

    /// Traces a `@wp.kernel`. A struct parameter that holds arrays becomes a parameter for each field.
    AnyKernel kernel(std::string_view name) const;

    /// Returns whether the kernel is generic. Instantiating a generic kernel requires the types of all its
    /// arguments, in order.
    bool is_generic(std::string_view name) const;
    AnyKernel kernel(std::string_view name, std::span<const ArgumentType> arguments) const;

    /// Returns the `@wp.func` called `name`, which must be neither overloaded nor generic.
    AnyFunction function(std::string_view name) const;

    /// Traces each non-generic overload of `name`, and throws the first error.
    void check_function(std::string_view name) const;

    /// Resolves `name` to a Warp type, such as "vec3f", or to a struct or alias that the file defines.
    Type type(std::string_view name) const;

    /// The names of the supported built-in functions of module `wp`.
    static std::vector<std::string> builtin_names();

private:
    Source(std::shared_ptr<source::Library> library, source::Module& module)
        : library_(std::move(library)), module_(&module) {}

    std::shared_ptr<source::Library> library_;
    source::Module* module_;
    bool has_deterministic_atomics_ = false;
};

/// Returns Warp's name for `type`.
std::string get_warp_type_name(Type type);

} // namespace weft

#pragma GCC visibility pop
