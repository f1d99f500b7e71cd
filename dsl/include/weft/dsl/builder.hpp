#pragma once

#include <weft/dsl/error.hpp>
#include <weft/dsl/float_mode.hpp>
#include <weft/dsl/ir.hpp>

#include <map>
#include <optional>
#include <set>

#pragma GCC visibility push(default)

namespace weft::ir {

using VariableId = std::uint32_t;

/// Appends instructions to a function and constructs SSA form from variable assignments on the fly.
///
/// The constructor registers the builder as the calling thread's current builder, which operators emit into.
/// The destructor restores the previous one.
class Builder {
public:
    /// The array element that a variable was loaded from.
    struct LoadOrigin {
        int symbol = 0;
        Values indices;
        int component = 0;
        int line = 0;
        ValueId load = 0; ///< The load's first result.
    };

    Builder(Function& function, Location location);
    ~Builder();
    Builder(const Builder&) = delete;
    Builder& operator=(const Builder&) = delete;

    /// Returns the calling thread's current builder. Throws `TraceError` at `location` if no kernel is being
    /// traced.
    static Builder& current(Location location = {});

    Function& function() { return function_; }
    Scalar get_type(ValueId value) const { return function_.types[value]; }

    /// A process-wide unique id, used to detect handles that belong to another builder.
    std::uint64_t serial() const { return serial_; }

    /// Counts emitted instructions, variable writes and opened scopes, so that callers can detect an empty
    /// branch.
    std::size_t event_count() const { return event_count_; }

    /// The source location at which the innermost open scope starts.
    Location scope_location() const { return scopes_.back().location; }

    /// Returns the index of `location` in `Function::lines`, adding it if absent. An unknown location
    /// defaults to `scope_location()`.
    int intern_line(Location location);

    /// Appends `instr` with new result values of `result_types`, and returns them.
    Values emit(Instr instr, const std::vector<Scalar>& result_types = {});
    ValueId emit(Op op, Scalar type, Values operands = {}, int line = 0);
    ValueId emit_constant(Scalar type, std::uint64_t bits);

    /// Returns the index of `contents` in `Function::texts`, adding it if absent.
    TextId intern_text(std::string_view contents);

    /// The nesting depth of the innermost open scope; 0 at the kernel's top level.
    std::size_t depth() const { return scopes_.size() - 1; }

    VariableId declare_variable(ValueId initial);
    /// Declares a zero-initialized variable in the enclosing scope at `depth`.
    VariableId declare_in_scope(Scalar type, std::size_t depth);
    ValueId read_variable(VariableId variable);
    void write_variable(VariableId variable, ValueId value);

    /// Returns whether a store or an atomic to array `symbol` has been emitted.
    bool has_written(int symbol) const { return written_symbols_.contains(symbol); }

    /// Returns the parameter index and component index if `value` is a kernel argument on every path. If it
    /// reaches the caller through a loop-carried variable, later assignments to that variable in the open
    /// loop throw.
    std::optional<std::pair<int, int>> find_argument(ValueId value);

    void set_load_origin(VariableId variable, LoadOrigin origin);
    bool has_load_origin(VariableId variable) const { return load_origins_.contains(variable); }

    /// Returns the array element that an assignment to the temporary `variable` stores to. `finish` removes
    /// the originating load if its results are unused.
    LoadOrigin get_store_target(VariableId variable);

    /// Emits the condition of a placeholder `if` whose branches are the atomic and the non-atomic form of a
    /// compound assignment.
    ValueId mark_update() { return update_markers_.emplace_back(emit_constant(Scalar::Bool, 1)); }
    /// The results of `mark_update`, in ascending order.
    const Values& update_markers() const { return update_markers_; }

    void begin_if(ValueId condition, Location location);
    void begin_else();
    void end_if();

    void begin_loop(Location location);
    void end_loop();
    void break_loop(Location location);
    void continue_loop(Location location);

    /// Opens the body of an inlined function, which `emit_return` can exit from any nesting depth.
    void begin_function(Location location);
    void end_function();
    /// Returns from the innermost inlined function, or terminates the thread if there is none.
    void emit_return();

    /// Makes the next builder call throw `error`. For use in destructors, which must not throw.
    void defer_error(TraceError error);

    /// Removes and returns the top-level instructions emitted since the previous call.
    std::vector<Instr> take_instructions();

    /// Moves the emitted instructions into the function's body and verifies the function.
    void finish();

private:
    enum class ScopeKind : std::uint8_t { Kernel, Then, Else, Loop, Function };

    /// A variable of an enclosing scope that a loop reads or writes.
    struct CarriedVariable {
        VariableId variable;
        ValueId initial;
        ValueId parameter;
        bool is_written = false;
        bool is_pinned = false;
    };

    struct Scope {
        ScopeKind kind = ScopeKind::Kernel;
        Location location;
        std::size_t serial = 0;
        ValueId condition = 0;
        Block block;
        bool is_terminated =
            false; ///< A terminator was emitted; later instructions in this scope are discarded.
        std::map<VariableId, ValueId> overrides;
        std::vector<CarriedVariable> carried;

        bool is_loop() const { return kind == ScopeKind::Loop || kind == ScopeKind::Function; }
        CarriedVariable& find_carried(VariableId variable);
    };

    struct Variable {
        ValueId value; ///< The current value in the declaring scope.
        std::size_t depth;
        std::size_t scope_serial;
        Location scope_start;
    };

    void open_scope(ScopeKind kind, Location location);
    Scope close_scope();
    void throw_deferred_error() const;
    ValueId find_reaching_value(VariableId variable, std::size_t depth);
    void emit_jump(Op op, std::size_t depth);
    std::size_t find_innermost_loop(const char* statement, Location location) const;
    void close_loop();
    void complete_jumps(Scope& loop);
    void remove_unused_target_loads();
    void sort_symbols();

    DefaultFloatMode float_mode_; ///< Tracing evaluates floating-point constants on the host.
    Function& function_;
    Builder* previous_;
    std::uint64_t serial_;
    std::size_t event_count_ = 0;
    std::vector<Scope> scopes_;
    std::vector<Scope> then_scopes_;
    std::vector<Variable> variables_;
    std::map<VariableId, LoadOrigin> load_origins_;
    std::map<std::pair<int, std::string>, int> lines_;
    std::set<int> written_symbols_;
    std::map<ValueId, std::pair<int, int>> arguments_;
    Values store_target_loads_;
    Values update_markers_;
    std::optional<TraceError> deferred_error_;
};

} // namespace weft::ir

#pragma GCC visibility pop
