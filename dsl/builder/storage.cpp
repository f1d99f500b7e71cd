// Variables, parameters and array elements.

#include <weft/dsl/builder.hpp>
#include <weft/dsl/builtins.hpp>

#include <algorithm>
#include <format>

namespace weft::dynamic {

using ir::Builder;
using ir::Op;

namespace {

ir::Symbol& get_symbol(int index) {
    return Builder::current().function().symbols[index];
}

Value emit_index_query(Op op, ir::Attributes attributes = {}) {
    return Value(Builder::current().emit({.op = op, .attributes = attributes}, {Scalar::I32}));
}

int add_symbol(ir::Symbol symbol) {
    std::vector<ir::Symbol>& symbols = Builder::current().function().symbols;
    symbols.push_back(std::move(symbol));
    return static_cast<int>(symbols.size() - 1);
}

} // namespace

TraceTag::TraceTag(Location location)
    : serial_(Builder::current(location).serial()),
      location_(location.line > 0 ? location : Builder::current().scope_location()) {}

void TraceTag::check_current_trace() const {
    if (Builder::current(location_).serial() != serial_) {
        throw TraceError(location_,
                         std::format("a value defined here is used in kernel \"{}\", which is another trace; "
                                     "pass it as an argument",
                                     Builder::current().function().name));
    }
}

Variable::Variable(const Value& initial, Location location) : trace_tag_(location), type_(initial.type()) {
    first_ = Builder::current().declare_variable(initial.id(0));
    for (int k = 1; k < type_.component_count; ++k) {
        Builder::current().declare_variable(initial.id(k));
    }
}

Variable Variable::declare_hoisted(Type type, std::size_t depth) {
    const std::uint32_t first =
        Builder::current().declare_in_scope(type.get_component_layout(0).scalar, depth);
    for (int k = 1; k < type.component_count; ++k) {
        Builder::current().declare_in_scope(type.get_component_layout(k).scalar, depth);
    }
    return {TraceTag(), type, first};
}

Value Variable::get() const {
    trace_tag_.check_current_trace();
    ir::Values components(type_.component_count);
    for (int k = 0; k < type_.component_count; ++k) {
        components[k] = Builder::current().read_variable(first_ + k);
    }
    return {type_, std::move(components)};
}

void Variable::set(const Value& value) const {
    trace_tag_.check_current_trace();
    const Value typed = value.as(type_);
    for (int k = 0; k < type_.component_count; ++k) {
        Builder::current().write_variable(first_ + k, typed.id(k));
    }
}

void Variable::set_load_origin(const ElementRef& element, const Value& loaded, int component) const {
    Builder::current().set_load_origin(
        first_, {element.symbol, element.indices, component, element.line, loaded.id(0)});
}

bool Variable::has_load_origin() const {
    return Builder::current().has_load_origin(first_);
}

ElementRef Variable::get_store_target() const {
    trace_tag_.check_current_trace();
    Builder::LoadOrigin origin = Builder::current().get_store_target(first_);
    ElementRef element;
    element.symbol = origin.symbol;
    element.indices = std::move(origin.indices);
    element.component = origin.component;
    element.line = origin.line;
    return element;
}

int add_parameter(ir::Symbol parameter) {
    return add_symbol(std::move(parameter));
}

Value load_argument(int symbol) {
    const Type type = get_symbol(symbol).type;
    ir::Values components(type.component_count);
    for (int k = 0; k < type.component_count; ++k) {
        components[k] = Builder::current().emit({.op = Op::Argument, .attributes = {ir::SymbolId(symbol), k}},
                                                {type.get_component_layout(k).scalar})[0];
    }
    return {type, std::move(components)};
}

void check_index(const Value& index, const Value& extent, std::string_view name, Location location) {
    Builder& builder = Builder::current(location);
    builder.emit({.op = Op::Check,
                  .operands = {index.as(Scalar::I32).id(), extent.as(Scalar::I32).id()},
                  .attributes = builder.intern_text(name),
                  .line = builder.intern_line(location)});
}

void require(const Value& condition, std::string_view message, Location location) {
    Builder& builder = Builder::current(location);
    builder.emit({.op = Op::Check,
                  .operands = {Value(0).id(), convert(condition.as(Scalar::Bool), Scalar::I32).id()},
                  .attributes = {builder.intern_text(message), true},
                  .line = builder.intern_line(location)});
}

Value get_thread_index(int dimension, int rank, Location location) {
    int& tid_rank = Builder::current(location).function().tid_rank;
    if (tid_rank != 0 && tid_rank != rank) {
        throw TraceError(location, std::format("tid returns {} indices here, but {} earlier in the kernel",
                                               rank, tid_rank));
    }
    tid_rank = rank;
    return emit_index_query(Op::Tid, ir::Attributes::from_dimension(dimension));
}

Value get_row_index() {
    return emit_index_query(Op::Row);
}

Value get_element_index() {
    return emit_index_query(Op::Element);
}

ArrayRef::ArrayRef(int symbol) : symbol_(symbol) {}

ArrayRef ArrayRef::create_local(Type type, const std::vector<int>& shape, Location location) {
    if (shape.empty() || shape.size() > max_rank) {
        throw TraceError(location,
                         std::format("an array has 1 to {} dimensions, not {}", max_rank, shape.size()));
    }
    double total_bytes = type.size();
    for (const int extent : shape) {
        if (extent < 1) {
            throw TraceError(location,
                             std::format("each extent of a local array must be at least 1, got {}", extent));
        }
        total_bytes *= extent;
    }
    for (const ir::Symbol& symbol : Builder::current(location).function().symbols) {
        total_bytes += symbol.get_element_count() * symbol.type.size();
    }
    if (total_bytes > ir::max_local_bytes) {
        throw TraceError(
            location, std::format("the kernel's local arrays take {} bytes per thread, but the limit is {}",
                                  total_bytes, ir::max_local_bytes));
    }
    const ArrayRef array(
        add_symbol({"local", ir::SymbolKind::Local, type, static_cast<int>(shape.size()), true, shape}));
    std::vector<Value> indices;
    std::ranges::transform(shape, std::back_inserter(indices),
                           [](int extent) { return begin_range(0, extent); });
    ElementRef(array, indices, location).store(Value::zero(type));
    std::ranges::for_each(shape, [](int /*extent*/) { end_loop(); });
    return array;
}

int ArrayRef::symbol() const {
    trace_tag_.check_current_trace();
    return symbol_;
}

const ir::Symbol& ArrayRef::declaration() const {
    return get_symbol(symbol());
}

Value ArrayRef::extent(int dimension) const {
    const ir::Symbol& array = get_symbol(symbol());
    if (dimension < 0 || dimension >= array.rank) {
        throw TraceError(Builder::current().scope_location(),
                         std::format("an array of rank {} has no dimension {}", array.rank, dimension));
    }
    return emit_index_query(Op::Extent, {ir::SymbolId(symbol_), dimension});
}

Value ArrayRef::capacity() const {
    return emit_index_query(Op::Capacity, ir::SymbolId(symbol()));
}

void ArrayRef::resize(const Value& count, Location location) const {
    Builder& builder = Builder::current(location);
    builder.emit({.op = Op::Resize,
                  .operands = count.as(Scalar::I32).ids(),
                  .attributes = ir::SymbolId(symbol()),
                  .line = builder.intern_line(location)});
}

ElementRef::ElementRef(const ArrayRef& array, const std::vector<Value>& subscripts, Location location)
    : symbol(array.symbol()), line(Builder::current().intern_line(location)) {
    for (const Value& subscript : subscripts) {
        indices.push_back(subscript.as(Scalar::I32).id());
    }
}

Value ElementRef::load() const {
    return load(get_symbol(symbol).type);
}

Value ElementRef::load(Type type) const {
    std::vector<Scalar> scalars(type.component_count);
    for (int k = 0; k < type.component_count; ++k) {
        scalars[k] = type.get_component_layout(k).scalar;
    }
    return {type, Builder::current().emit({.op = Op::Load,
                                           .operands = indices,
                                           .attributes = {ir::SymbolId(symbol), component},
                                           .line = line},
                                          scalars)};
}

ir::Instr ElementRef::make_write_instr(Op op, int offset) const {
    if (!get_symbol(symbol).writable) {
        const ir::SourceLine& source = Builder::current().function().lines[line];
        throw TraceError({source.file.c_str(), source.line}, "cannot write to a read-only array");
    }
    return {.op = op,
            .operands = indices,
            .attributes = {ir::SymbolId(symbol), component + offset},
            .line = line};
}

void ElementRef::store(const Value& value) const {
    ir::Instr instr = make_write_instr(Op::Store, 0);
    for (int k = 0; k < value.size(); ++k) {
        instr.operands.push_back((value.is_literal() ? value : value[k])
                                     .as(get_symbol(symbol).type.get_component_layout(component + k).scalar)
                                     .id());
    }
    Builder::current().emit(std::move(instr));
}

Value ElementRef::atomic(Op op, const std::vector<Value>& operands) const {
    const Scalar scalar = get_symbol(symbol).type.get_component_layout(component).scalar;
    const Type type = operands.front().type();
    if (type.kind == TypeKind::Struct || !ir::supports_atomic(op, scalar)) {
        throw_trace_error(
            std::format("{} does not accept type {}", ir::get_op_info(op).name, to_string(type)));
    }
    ir::Values previous_values(operands.front().size());
    for (int k = 0; k < operands.front().size(); ++k) {
        ir::Instr instr = make_write_instr(op, k);
        for (const Value& operand : operands) {
            instr.operands.push_back(operand.as(scalar).id(k));
        }
        previous_values[k] = Builder::current().emit(std::move(instr), {scalar}).front();
    }
    return {type.with_scalar(scalar), std::move(previous_values)};
}

Value ElementRef::update_atomically(Scalar type, const std::function<Value(const Value&)>& compute) const {
    const Variable observed(load(type));
    begin_loop();
    const Value expected = observed.get();
    observed.set(atomic(Op::AtomicCas, {expected, compute(expected)}));
    continue_while(~is_bitwise_equal(observed.get(), expected));
    end_loop();
    return observed.get();
}

} // namespace weft::dynamic
