#pragma once

#include <weft/runtime/launch.hpp>

#pragma GCC visibility push(default)

namespace weft {

/// A set of arrays and values, such as a mesh, that a kernel accesses through one id. Copies of this handle
/// refer to the same resource, and the id is valid while any copy is alive. A graph retains the members that
/// it resolved from an id.
class Resource {
public:
    using Members = std::map<std::string, AnyArgument>;

    Resource(std::string kind, Members members);

    std::uint64_t id() const;

    /// Returns `std::nullopt` unless `id` identifies a live resource of this `kind`.
    static std::optional<Resource> find(std::uint64_t id, std::string_view kind);
    const AnyArgument& member(const std::string& name) const;

private:
    struct State;
    explicit Resource(std::shared_ptr<const State> state) : state_(std::move(state)) {}

    std::shared_ptr<const State> state_;
};

} // namespace weft

#pragma GCC visibility pop
