#pragma once

#include "tools/jobs/script.hpp"

#include <weft/weft.hpp>

/// Conversion of the values and array declarations in a script.
namespace weft::jobs {

/// Converts `json_value` to `type`. It is a number or boolean (broadcast to all components), a list of
/// components, or an object of struct fields. `description` identifies it in errors.
Constant read_value(const Script& script, const Json& json_value, Type type, const std::string& description);

/// Converts `json_value`, an integer or a list of 1 to 4 integers, to a shape.
Shape read_shape(const Script& script, const Json& json_value, std::string_view key);

/// The arrays that a script declares under "arrays".
class NamedArrays {
public:
    /// A "dtype" may be a type that `source` defines. Throws `OutOfMemory` before reading any array data if
    /// the total size exceeds the memory of `device`.
    NamedArrays(Script& script, const Source& source, const Device& device);

    /// Returns null if no array has that `name`.
    const AnyArray* find(const Json& name) const;
    const AnyArray& get(const Script& script, const Json& name) const;

    /// Registers the id of a grid, mesh or BVH, so that `name` can be passed as a kernel argument.
    void add_id(const std::string& name, std::uint64_t id) { ids_[name] = id; }
    bool has_id(const Json& name) const { return name.is_string() && ids_.contains(name); }

    /// Returns one argument for each of `parameters`. A JSON object supplies a struct that was flattened into
    /// one parameter per field.
    std::vector<AnyArgument> read_arguments(const Script& script, const Json& json_value,
                                            std::span<const ir::Symbol> parameters,
                                            const std::string& callee) const;

private:
    AnyArgument read_argument(const Script& script, const Json& json_value,
                              const ir::Symbol& parameter) const;

    std::map<std::string, AnyArray> arrays_;
    std::map<std::string, std::uint64_t> ids_;
};

} // namespace weft::jobs
