#include <weft/dsl/builder.hpp>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <ranges>
#include <utility>

namespace weft::ir {
namespace {

thread_local Builder* current_builder = nullptr;

std::uint64_t allocate_serial() {
    static std::atomic<std::uint64_t> last_serial = 0;
    return ++last_serial;
}

} // namespace

Builder::Builder(Function& function, Location location)
    : function_(function), previous_(current_builder), serial_(allocate_serial()) {
    open_scope(ScopeKind::Kernel, location);
    if (function_.lines.empty()) {
        intern_line(location);
    }
    current_builder = this;
}

Builder::~Builder() {
    current_builder = previous_;
}

Builder& Builder::current(Location location) {
    if (current_builder == nullptr) {
        throw TraceError(location, "a traced value is used outside any kernel");
    }
    return *current_builder;
}

int Builder::intern_line(Location location) {
    const Location resolved = location.line > 0 ? location : scope_location();
    const auto [entry, inserted] = lines_.try_emplace({resolved.line, resolved.file}, function_.lines.size());
    if (inserted) {
        function_.lines.push_back({resolved.file, resolved.line});
    }
    return entry->second;
}

TextId Builder::intern_text(std::string_view contents) {
    const auto index = std::ranges::find(function_.texts, contents) - function_.texts.begin();
    if (index == std::ssize(function_.texts)) {
        function_.texts.emplace_back(contents);
    }
    return TextId(static_cast<int>(index));
}

Values Builder::emit(Instr instr, const std::vector<Scalar>& result_types) {
    throw_deferred_error();
    ++event_count_;
    for (const Scalar result_type : result_types) {
        instr.results.push_back(function_.add_value(result_type));
    }
    if (is_access(instr.op) && instr.op != Op::Load) {
        written_symbols_.insert(instr.symbol());
    }
    if (instr.op == Op::Argument) {
        arguments_[instr.result()] = {instr.symbol(), instr.component()};
    }
    Values ids = instr.results;
    Scope& scope = scopes_.back();
    if (!scope.is_terminated) {
        scope.is_terminated = get_op_info(instr.op).effect == Effect::Terminator;
        scope.block.instrs.push_back(std::move(instr));
    }
    return ids;
}

ValueId Builder::emit(Op op, Scalar type, Values operands, int line) {
    return emit({.op = op, .operands = std::move(operands), .line = line}, {type}).front();
}

ValueId Builder::emit_constant(Scalar type, std::uint64_t bits) {
    return emit({.op = Op::Constant, .attributes = Attributes::from_bits(bits)}, {type}).front();
}

VariableId Builder::declare_variable(ValueId initial) {
    variables_.push_back({initial, scopes_.size() - 1, scopes_.back().serial, scope_location()});
    return static_cast<VariableId>(variables_.size() - 1);
}

VariableId Builder::declare_in_scope(Scalar type, std::size_t depth) {
    Scope& scope = scopes_[depth];
    const ValueId zero = function_.add_value(type);
    if (!scope.is_terminated) {
        scope.block.instrs.push_back({.op = Op::Constant, .results = {zero}});
    }
    variables_.push_back({zero, depth, scope.serial, scope.location});
    return static_cast<VariableId>(variables_.size() - 1);
}

ValueId Builder::read_variable(VariableId variable) {
    throw_deferred_error();
    const Variable& declared = variables_[variable];
    if (declared.depth >= scopes_.size() || scopes_[declared.depth].serial != declared.scope_serial) {
        throw TraceError(declared.scope_start,
                         "a value defined in this block is used after the block has ended; "
                         "declare a variable before the block and assign to it");
    }
    return find_reaching_value(variable, scopes_.size() - 1);
}

/// Returns the value of `variable` in the scope at `depth`. The variables that a loop body assigns are not
/// known in advance, so each outer variable becomes loop-carried at its first use. `close_loop` removes the
/// block parameters of those that were only read.
ValueId Builder::find_reaching_value(VariableId variable, std::size_t depth) {
    if (depth == variables_[variable].depth) {
        return variables_[variable].value;
    }
    Scope& scope = scopes_[depth];
    if (const auto found = scope.overrides.find(variable); found != scope.overrides.end()) {
        return found->second;
    }
    const ValueId outer = find_reaching_value(variable, depth - 1);
    if (!scope.is_loop()) {
        return outer;
    }
    const ValueId parameter = function_.add_value(get_type(outer));
    scope.carried.push_back({variable, outer, parameter});
    return scope.overrides[variable] = parameter;
}

void Builder::write_variable(VariableId variable, ValueId value) {
    ++event_count_;
    if (read_variable(variable) == value) {
        return;
    }
    Variable& declared = variables_[variable];
    for (std::size_t depth = declared.depth + 1; depth < scopes_.size(); ++depth) {
        if (scopes_[depth].is_loop()) {
            CarriedVariable& carried = scopes_[depth].find_carried(variable);
            if (carried.is_pinned) {
                throw TraceError(scope_location(),
                                 "the id of a mesh, BVH or grid cannot change within a loop that uses it");
            }
            carried.is_written = true;
        }
    }
    (declared.depth + 1 == scopes_.size() ? declared.value : scopes_.back().overrides[variable]) = value;
}

std::optional<std::pair<int, int>> Builder::find_argument(ValueId value) {
    for (auto& scope : std::views::reverse(scopes_)) {
        const auto carried = std::ranges::find(scope.carried, value, &CarriedVariable::parameter);
        if (carried != scope.carried.end() && (scope.kind == ScopeKind::Function || !carried->is_written)) {
            carried->is_pinned = scope.kind == ScopeKind::Loop;
            value = carried->initial;
        }
    }
    return arguments_.contains(value) ? std::optional(arguments_.at(value)) : std::nullopt;
}

void Builder::set_load_origin(VariableId variable, LoadOrigin origin) {
    load_origins_[variable] = std::move(origin);
}

Builder::LoadOrigin Builder::get_store_target(VariableId variable) {
    read_variable(variable);
    const auto found = load_origins_.find(variable);
    if (found == load_origins_.end()) {
        throw TraceError(scope_location(), "this block writes to a temporary that is not an array element");
    }
    store_target_loads_.push_back(found->second.load);
    return found->second;
}

void Builder::defer_error(TraceError error) {
    if (!deferred_error_) {
        deferred_error_ = std::move(error);
    }
}

void Builder::throw_deferred_error() const {
    if (deferred_error_) {
        throw TraceError(*deferred_error_);
    }
}

std::vector<Instr> Builder::take_instructions() {
    return std::exchange(scopes_.front().block.instrs, {});
}

void Builder::finish() {
    emit({.op = Op::Return});
    function_.body.instrs = take_instructions();
    remove_unused_target_loads();
    sort_symbols();
    verify(function_);
}

void Builder::sort_symbols() {
    std::vector<int> order(function_.symbols.size());
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, {}, [&](int symbol) {
        return std::pair(function_.symbols[symbol].kind == SymbolKind::Local,
                         function_.symbols[symbol].origin.has_value());
    });
    keep_symbols(function_, order);
}

/// `a[i] = x` emits a load of `a[i]` before the store is known. If that load remained, an out-of-bounds index
/// would be reported as a read, and the array would be classified as an input.
void Builder::remove_unused_target_loads() {
    const std::vector<int> use_counts = count_uses(function_);
    std::ranges::sort(store_target_loads_);
    const auto remove_from_block = [&](Block& block) {
        std::erase_if(block.instrs, [&](const Instr& instr) {
            return instr.op == Op::Load && std::ranges::binary_search(store_target_loads_, instr.result()) &&
                   std::ranges::all_of(instr.results,
                                       [&](ValueId result) { return use_counts[result] == 0; });
        });
    };
    remove_from_block(function_.body);
    for_each_instr(function_.body,
                   [&](Instr& instr) { std::ranges::for_each(instr.blocks, remove_from_block); });
}

} // namespace weft::ir
