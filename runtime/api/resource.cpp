#include <weft/runtime/resource.hpp>

#include <format>
#include <mutex>

namespace weft {

struct Resource::State {
    struct Registry {
        std::mutex mutex;
        std::map<std::uint64_t, std::weak_ptr<const State>> states_by_id;
        std::uint64_t created_count = 0;
    };

    static Registry& get_registry() {
        static auto* const instance = new Registry; // Never destroyed, so it outlives static resources.
        return *instance;
    }

    State(std::string resource_kind, Members resource_members)
        : kind(std::move(resource_kind)), members(std::move(resource_members)) {}
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State() {
        const std::scoped_lock lock(get_registry().mutex);
        get_registry().states_by_id.erase(id);
    }

    std::string kind;
    Members members;
    std::uint64_t id = 0;
};

Resource::Resource(std::string kind, Members members) {
    const auto state = std::make_shared<State>(std::move(kind), std::move(members));
    State::Registry& registry = State::get_registry();
    const std::scoped_lock lock(registry.mutex);
    // Multiplication by an odd constant is a bijection modulo 2^64, so ids are unique. It also scatters them,
    // so a small integer or an id plus an offset is not a valid id.
    state->id = ++registry.created_count * 0x9E3779B97F4A7C15;
    registry.states_by_id[state->id] = state_ = state;
}

std::uint64_t Resource::id() const {
    return state_->id;
}

std::optional<Resource> Resource::find(std::uint64_t id, std::string_view kind) {
    // Declared before `lock`: it may be the last owner, and `~State` locks the registry.
    std::shared_ptr<const State> state;
    State::Registry& registry = State::get_registry();
    const std::scoped_lock lock(registry.mutex);
    if (const auto found = registry.states_by_id.find(id); found != registry.states_by_id.end()) {
        state = found->second.lock();
    }
    return state && state->kind == kind ? std::optional(Resource(state)) : std::nullopt;
}

const AnyArgument& Resource::member(const std::string& name) const {
    if (!state_->members.contains(name)) {
        throw UserError(std::format(R"(resource of kind "{}" has no member "{}")", state_->kind, name));
    }
    return state_->members.at(name);
}

} // namespace weft
