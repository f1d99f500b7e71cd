#include "dsl/cpp/element_updates.hpp"

#include <weft/dsl/builder.hpp>
#include <weft/dsl/function.hpp>

#include <algorithm>
#include <atomic>
#include <format>
#include <map>
#include <mutex>
#include <sstream>

namespace weft {

namespace {

/// Returns the parameters that the caller passes, excluding the implicit resource parameters.
std::span<const ir::Symbol> get_explicit_parameters(const ir::Function& function) {
    const std::span parameters = function.parameters();
    return {parameters.begin(), std::ranges::find_if(parameters, [](const ir::Symbol& symbol) {
        return symbol.origin.has_value();
    })};
}

} // namespace

struct AnyKernel::State {
    std::string name;
    std::vector<std::string> parameter_names;
    std::function<void()> body;
    Location location;

    std::once_flag trace_once;
    std::atomic<bool> is_ready = false;
    std::shared_ptr<const ir::TracedFunction> function;
    std::exception_ptr trace_error;

    /// The trace before `resolve_updates`. It is kept only if `update_markers` is not empty.
    ir::Function unresolved;
    ir::Values update_markers;
    ir::LaunchKind inferred_kind = ir::LaunchKind::Grid;
    std::mutex versions_mutex;
    std::map<std::optional<ir::LaunchKind>, std::shared_ptr<const ir::TracedFunction>> versions;

    std::shared_ptr<const ir::TracedFunction> resolve_version(ir::Function version,
                                                              std::optional<ir::LaunchKind> kind) const {
        ir::resolve_updates(version, update_markers, kind);
        return std::make_shared<ir::TracedFunction>(std::move(version));
    }

    void trace() {
        ir::Function new_function;
        new_function.name = name;
        ir::Builder builder(new_function, location);
        body();
        builder.finish();

        const auto parameter_count = std::ssize(get_explicit_parameters(new_function));
        // Parameters that were declared with a name need no entry in `parameter_names`.
        const auto unnamed_count =
            std::ranges::count_if(get_explicit_parameters(new_function),
                                  [](const ir::Symbol& symbol) { return symbol.name.empty(); });
        if (!parameter_names.empty() &&
            (std::ssize(parameter_names) < unnamed_count || std::ssize(parameter_names) > parameter_count)) {
            throw TraceError(location, std::format("kernel \"{}\" names {} parameters, but has {}", name,
                                                   parameter_names.size(), parameter_count));
        }
        for (std::size_t p = 0; p < get_explicit_parameters(new_function).size(); ++p) {
            std::string& symbol_name = new_function.symbols[p].name;
            symbol_name = p < parameter_names.size() ? parameter_names[p]
                          : symbol_name.empty()      ? std::format("argument{}", p + 1)
                                                     : symbol_name;
        }
        for (ir::Symbol& symbol : new_function.symbols) {
            if (symbol.origin) {
                symbol.name = new_function.symbols[symbol.origin->parameter].name + '.' + symbol.name;
            }
        }
        update_markers = builder.update_markers();
        if (!update_markers.empty()) {
            unresolved = new_function;
            inferred_kind = ir::infer_launch_kind(new_function);
        }
        function = resolve_version(std::move(new_function), inferred_kind);
    }
};

AnyKernel::AnyKernel(std::string_view name, std::function<void()> body, Location location)
    : state_(std::make_shared<State>()) {
    const std::size_t open_paren = name.ends_with(')') ? name.find('(') : std::string_view::npos;
    state_->name = name.substr(0, open_paren);
    state_->body = std::move(body);
    state_->location = location;
    if (open_paren != std::string_view::npos) {
        std::istringstream list(std::string(name.substr(open_paren + 1, name.size() - open_paren - 2)));
        for (std::string parameter; std::getline(list >> std::ws, parameter, ',');) {
            state_->parameter_names.push_back(parameter);
        }
    }
}

AnyKernel::AnyKernel(ir::Function function) : state_(std::make_shared<State>()) {
    state_->name = function.name;
    state_->function = std::make_shared<ir::TracedFunction>(std::move(function));
    state_->is_ready = true;
}

const std::string& AnyKernel::name() const {
    return state_->name;
}

std::span<const ir::Symbol> AnyKernel::parameters() const {
    return get_explicit_parameters(*ir());
}

const std::shared_ptr<const ir::TracedFunction>& AnyKernel::ir() const {
    // Fast path: every launch calls this function, and `call_once` has measurable overhead.
    if (state_->is_ready.load(std::memory_order_acquire)) {
        return state_->function;
    }
    std::call_once(state_->trace_once, [this] {
        try {
            state_->trace();
            state_->is_ready.store(true, std::memory_order_release);
        } catch (...) {
            state_->trace_error = std::current_exception();
        }
        state_->body = nullptr;
    });
    if (state_->trace_error) {
        std::rethrow_exception(state_->trace_error);
    }
    return state_->function;
}

const std::shared_ptr<const ir::TracedFunction>& AnyKernel::ir(ir::LaunchKind kind,
                                                               bool has_single_thread) const {
    const std::shared_ptr<const ir::TracedFunction>& inferred = ir();
    if (state_->update_markers.empty() ||
        (has_single_thread ? inferred->usage.atomic_count == 0 : kind == state_->inferred_kind)) {
        return inferred;
    }
    const std::optional<ir::LaunchKind> key = has_single_thread ? std::nullopt : std::optional(kind);
    const std::scoped_lock lock(state_->versions_mutex);
    std::shared_ptr<const ir::TracedFunction>& version = state_->versions[key];
    if (!version) {
        version = state_->resolve_version(state_->unresolved, key);
    }
    return version;
}

std::vector<AnyFunction::Operand> AnyFunction::forward_parameters(std::size_t first) const {
    std::vector<Operand> operands;
    for (const ir::Symbol& parameter : std::span(parameters).subspan(first)) {
        const int symbol = dynamic::add_parameter(parameter);
        operands.push_back(parameter.kind == ir::SymbolKind::Scalar ? Operand(dynamic::load_argument(symbol))
                                                                    : dynamic::ArrayRef(symbol));
    }
    return operands;
}

} // namespace weft
