#include "runtime/core/context.hpp"
#include "runtime/graph/compiled_graph.hpp"
#include "runtime/graph/deterministic_atomics.hpp"

#include <weft/dsl/join_text.hpp>
#include <weft/runtime/launch.hpp>
#include <weft/runtime/resource.hpp>

#include <algorithm>
#include <format>

namespace weft {
namespace {

using ir::SymbolKind;
using runtime::Storage;

/// Validates a launch and converts it to a `runtime::Launch`.
class LaunchBuilder {
public:
    LaunchBuilder(const AnyKernel& kernel, const Domain& domain)
        : function_(*kernel.ir()), explicit_parameter_count_(kernel.parameters().size()),
          launch_{.kind = domain.kind} {
        context_ = domain.device ? domain.device->context() : nullptr;
        if (domain.kind == Domain::Kind::Grid) {
            set_grid_domain(domain.dimensions);
        } else {
            set_row_domain(domain.rows.value(), domain.mask);
        }
        check_thread_indices();
        launch_.kernel =
            kernel.ir(domain.kind, std::ranges::all_of(launch_.dimensions, [](auto n) { return n == 1; }));
    }

    void submit(const std::vector<AnyArgument>& arguments) && {
        if (arguments.size() != explicit_parameter_count_) {
            throw_launch_error("expected {} arguments, got {}", explicit_parameter_count_, arguments.size());
        }
        launch_.arguments.reserve(arguments.size());
        for (const AnyArgument& argument : arguments) {
            add_argument(argument);
        }
        add_hidden_arguments();
        if (launch_.kind == Domain::Kind::EachElement && launch_.mask &&
            writes_array(launch_, launch_.mask)) {
            throw_launch_error(
                "it writes the launch's row mask, which is a data race over each_element; use each_row");
        }
        if (!context_) {
            throw_launch_error(
                "no array argument determines the device; launch it over Domain(...).on(device)");
        }
        if (launch_.kind != Domain::Kind::Grid || context_->recording() != nullptr ||
            !try_launch_directly()) {
            runtime::submit(context_, std::move(launch_));
        }
    }

private:
    template <class... Args>
    [[noreturn]] void throw_launch_error(std::format_string<Args...> format, Args&&... args) const {
        throw UserError(std::format("cannot launch kernel \"{}\": {}", function_.name,
                                    std::format(format, std::forward<Args>(args)...)));
    }

    /// Runs a grid launch without building a schedule, unless it expands to several operations.
    bool try_launch_directly() const {
        if (!runtime::has_deterministic_atomics(launch_)) {
            return context_->backend().try_launch(launch_);
        }
        const runtime::Operations expanded = runtime::expand_deterministic_atomics({launch_});
        return expanded.size() == 1 && context_->backend().try_launch(std::get<runtime::Launch>(expanded[0]));
    }

    void add_argument(const AnyArgument& argument) {
        const ir::Symbol& parameter = function_.symbols[launch_.arguments.size()];
        launch_.arguments.push_back(
            std::visit([&](const auto& value) { return bind_argument(parameter, value); }, argument));
    }

    /// Appends the members of each resource that the kernel accesses by id. An invalid id binds empty arrays,
    /// and faults only in threads that use it.
    void add_hidden_arguments() {
        const std::span hidden_parameters = function_.parameters().subspan(explicit_parameter_count_);
        std::vector<std::optional<Resource>> resources;
        for (const ir::Symbol& parameter : hidden_parameters) {
            const ir::ResourceOrigin& origin = *parameter.origin;
            const runtime::Argument& id = launch_.arguments[origin.parameter];
            if (id.parameter) {
                throw_launch_error("{} is the id of a {}, so it cannot be a Parameter",
                                   function_.symbols[origin.parameter].name, origin.kind);
            }
            const auto& resource =
                resources.emplace_back(Resource::find(id.value.bits(origin.component), origin.kind));
            if (resource && parameter.rank > 0) {
                check_device(*std::get<AnyArray>(resource->member(origin.member)).base(), parameter.name);
            }
        }
        for (std::size_t k = 0; k < hidden_parameters.size() && context_; ++k) {
            const ir::Symbol& parameter = hidden_parameters[k];
            const Constant zero(parameter.type);
            add_argument(parameter.origin->member.empty() ? Constant(resources[k].has_value())
                         : resources[k]                   ? resources[k]->member(parameter.origin->member)
                         : parameter.rank > 0             ? AnyArgument(AnyArray(Device(context_), {0}, zero))
                                                          : zero);
        }
    }

    void set_grid_domain(const Shape& dimensions) {
        if (dimensions.empty() || dimensions.size() > max_rank) {
            throw_launch_error("the launch rank must be from 1 to {}, not {}", max_rank, dimensions.size());
        }
        double thread_count = 1;
        for (const std::int64_t extent : dimensions) {
            thread_count *= static_cast<double>(extent);
            if (extent < 0 || extent > runtime::max_elements || thread_count > runtime::max_elements) {
                throw_launch_error("the thread count must be from 0 to {}, not {}", runtime::max_elements,
                                   join_text(dimensions, " x "));
            }
        }
        launch_.dimensions = dimensions;
    }

    void set_row_domain(const Rows& rows, const RowMask& mask) {
        launch_.dimensions = {rows.size(), rows.capacity()};
        launch_.counts = rows.counts().storage();
        check_device(*launch_.counts, "the rows");
        if (mask) {
            launch_.mask = mask->storage();
            check_device(*launch_.mask, "the mask");
            check_row_count(*launch_.mask, "the mask");
        }
    }

    void check_thread_indices() const {
        const bool is_grid = launch_.kind == Domain::Kind::Grid;
        if (function_.tid_rank != 0 && !is_grid) {
            throw_launch_error("it calls tid(), but a launch over rows has row() and element()");
        }
        if (function_.tid_rank != 0 && !function_.accepts_any_launch_rank &&
            function_.tid_rank != std::ssize(launch_.dimensions)) {
            throw_launch_error("tid() has rank {}, but the launch has rank {}", function_.tid_rank,
                               launch_.dimensions.size());
        }
        if (function_.usage.uses_row_index && is_grid) {
            throw_launch_error("it calls row(), so it must run over each_row or each_element");
        }
        if (function_.usage.uses_element_index && launch_.kind != Domain::Kind::EachElement) {
            throw_launch_error("it calls element(), so it must run over each_element");
        }
        if (function_.usage.has_resize && launch_.kind != Domain::Kind::EachRow) {
            throw_launch_error("it resizes a row, so it must run over each_row");
        }
    }

    void check_device(const Storage& array, const std::string& name) {
        if (context_ && context_ != array.context) {
            throw_launch_error(
                R"({} was allocated on a different Device ("{}") from the one that runs the launch ("{}"))",
                name, array.context->backend().name(), context_->backend().name());
        }
        context_ = array.context;
    }

    void check_row_count(const Storage& array, const std::string& name) const {
        if (launch_.kind == Domain::Kind::Grid) {
            throw_launch_error(
                "{} is a Row or PerRow parameter, so the kernel must run over each_row or each_element",
                name);
        }
        if (array.shape[0] != launch_.row_count()) {
            throw_launch_error("{} has {} rows, but the launch has {}", name, array.shape[0],
                               launch_.row_count());
        }
    }

    void check_scalar(const ir::Symbol& parameter, Type actual_type) const {
        if (parameter.kind != SymbolKind::Scalar) {
            throw_launch_error("{} must be an array, not a value", parameter.name);
        }
        if (!are_layout_compatible(actual_type, parameter.type)) {
            throw_launch_error("{} must be {}, not {}", parameter.name, to_string(parameter.type),
                               to_string(actual_type));
        }
    }

    runtime::Argument bind_argument(const ir::Symbol& parameter, const Constant& value) const {
        check_scalar(parameter, value.type());
        return {.value = value};
    }

    runtime::Argument bind_argument(const ir::Symbol& parameter, const AnyParameter& value) const {
        check_scalar(parameter, value.cell()->get().type());
        return {.parameter = value.cell()};
    }

    runtime::Argument bind_argument(const ir::Symbol& parameter, const AnyArray& argument) {
        const Storage& array = *argument.base();
        const std::string& name = parameter.name;
        if (parameter.kind == SymbolKind::Scalar) {
            throw_launch_error("{} must be a value, not an array", name);
        }
        const bool is_row_parameter = parameter.kind != SymbolKind::Array;
        const int rank = parameter.rank + (is_row_parameter ? 1 : 0);
        if (!are_layout_compatible(argument.type(), parameter.type) || std::ssize(argument.shape()) != rank) {
            throw_launch_error("{} must be an array of {} with rank {}, not {}", name,
                               to_string(parameter.type), rank, runtime::describe(argument));
        }
        check_device(array, name);
        if (is_row_parameter) {
            check_row_count(*argument.storage(), name);
        }
        if (parameter.kind == SymbolKind::Row && !array.counts) {
            throw_launch_error("{} must be a row array", name);
        }
        if (parameter.writable && array.row_registry) {
            throw_launch_error(
                "{} is the counts array of a Rows, which a kernel can modify only with Row::resize", name);
        }
        if (parameter.writable && array.wrapped && array.wrapped->read_only) {
            throw_launch_error("it writes {}, which wraps read-only memory", name);
        }
        if (parameter.writable && array.counts && !is_row_parameter) {
            throw_launch_error("{} is a row array, which only a Row parameter can write", name);
        }
        return {.array = argument.base(),
                .counts = parameter.kind == SymbolKind::Row ? array.counts : nullptr,
                .view = argument.view()};
    }

    const ir::TracedFunction& function_;
    std::size_t explicit_parameter_count_;
    runtime::Launch launch_;
    std::shared_ptr<runtime::Context> context_;
};

} // namespace

void launch_any(const AnyKernel& kernel, const Domain& domain, const std::vector<AnyArgument>& arguments) {
    const DefaultFloatMode mode;
    LaunchBuilder(kernel, domain).submit(arguments);
}

} // namespace weft
