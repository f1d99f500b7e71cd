#pragma once

#include "runtime/core/storage.hpp"
#include "runtime/core/view.hpp"

#include <weft/runtime/launch.hpp>

#include <set>
#include <variant>

namespace weft::runtime {

class ParameterCell {
public:
    explicit ParameterCell(Constant initial) : value_(std::move(initial)) {}

    Constant get();
    void set(const Constant& value);

private:
    std::mutex mutex_;
    Constant value_;
};

/// A launch argument: a constant, a parameter, or an array with the counts that bound its rows.
struct Argument {
    Constant value;
    std::shared_ptr<ParameterCell> parameter;
    StoragePtr array;
    StoragePtr counts;
    std::shared_ptr<const View> view; ///< Non-null if the argument is a view of `array`.

    const Shape& shape() const { return view ? view->shape : array->shape; }
};

struct Launch {
    std::shared_ptr<const ir::TracedFunction> kernel;
    Domain::Kind kind = Domain::Kind::Grid;
    Shape dimensions; ///< For a launch over rows: {row count, capacity}.
    StoragePtr counts;
    StoragePtr mask;
    std::vector<Argument> arguments;
    /// True for a launch that the runtime inserts, such as one that restores padding.
    bool implicit = false;
    /// True for a grid launch in which each thread depends only on the same thread of the previous launch.
    bool is_fused_with_previous = false;

    int row_count() const { return static_cast<int>(dimensions.front()); }
    std::int64_t thread_count() const;
    bool has_parameters() const;
};

struct Copy {
    StoragePtr from;
    StoragePtr to;
};

struct Fill {
    StoragePtr to;
    Constant value;
    bool implicit = false; ///< True if it resets an array that was created during the capture.
};

struct Operation;
using Operations = std::vector<Operation>;

struct Repeat {
    int iteration_count = 0;
    Operations body;
    /// If not null, the loop exits when this one-element array is 0 before an iteration.
    StoragePtr condition;
};

/// A sequence of row launches, and repeats of them, with no data dependence between rows. Each row can
/// execute all stages without synchronizing with other rows.
struct FusionGroup {
    int row_count = 0;
    Operations stages;
    /// The arrays with `Scope::Private`. Each row is initialized to the array's fill value.
    std::vector<StoragePtr> private_arrays;
    /// If true, the stages are grid launches that one GPU kernel executes, separated by barriers.
    bool is_persistent = false;

    std::int64_t private_row_bytes() const;
};

/// Returns the size of one row of a private array, rounded up to 16 bytes to align the next array.
inline std::int64_t get_private_row_bytes(const Storage& array) {
    return (array.row_bytes() + 15) / 16 * 16;
}

struct Operation : std::variant<Launch, Copy, Fill, Repeat, FusionGroup> {
    using variant::variant;
};

/// The operations of a capture and the arrays created during it. Contains no `FusionGroup`. Until
/// `insert_resets` has run, an implicit `Fill` is the marker of the point at which each array was created.
struct Recording {
    Operations operations;
    std::vector<StoragePtr> created;  ///< The arrays that were initialized with their fill value.
    std::vector<StoragePtr> uploaded; ///< The arrays that were initialized with contents from the host.
};

/// Returns the arrays of `recording.created` that only `recording.operations` can access.
std::set<StoragePtr> find_local_arrays(const Recording& recording);

/// The input of `Backend::lower`. Every launch over rows is inside a `FusionGroup`.
struct Schedule {
    Operations operations;
    std::int64_t launch_count = 0;
    std::int64_t dispatch_count = 0;
};

/// Builds a visitor for `std::visit` from lambdas.
template <class... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};

template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// Calls `visit` on `operation` and on all nested operations, in pre-order.
template <class AnyOperation, class Visit>
void for_each_operation(AnyOperation& operation, const Visit& visit) {
    std::visit(visit, operation);
    auto* repeat = std::get_if<Repeat>(&operation);
    auto* group = std::get_if<FusionGroup>(&operation);
    if (repeat != nullptr || group != nullptr) {
        for (AnyOperation& inner : repeat != nullptr ? repeat->body : group->stages) {
            for_each_operation(inner, visit);
        }
    }
}

/// One access to an array by an operation.
struct ArrayUse {
    StoragePtr array;
    bool writes = false;
    /// True if each thread accesses only its own row or, in a grid launch, only its own element.
    bool is_row_local = false;
};

/// Returns the array accesses of `operation` and of all nested operations.
std::vector<ArrayUse> collect_uses(const Operation& operation);

bool writes_array(const Launch& launch, const StoragePtr& array);

/// Returns true if no two threads of a grid launch access the same element of argument `parameter`.
bool has_disjoint_accesses(const Launch& launch, std::size_t parameter);

/// Returns `ArrayUse::is_row_local` for argument `parameter`.
bool is_argument_row_local(const Launch& launch, std::size_t parameter);

/// Returns true if an array that `launch` writes overlaps another of its arguments.
bool has_overlapping_arrays(const Launch& launch);

/// Returns the counts arrays that `launch` may modify.
std::vector<StoragePtr> collect_resized_counts(const Launch& launch);

/// Returns all launches in `operations`, including nested ones, in program order.
std::vector<const Launch*> collect_launches(const Operations& operations);

} // namespace weft::runtime
