#include "codegen/lower.hpp"
#include "tests/support/host.hpp"
#include "tests/support/random_kernel.hpp"

#include <algorithm>
#include <numeric>

namespace weft::test {
namespace {

AnyArray make_array(const Device& device, const std::optional<Rows>& rows, const HostArray& array,
                    RandomCase::LaunchMode mode) {
    const Constant zero(array.type);
    if (mode == RandomCase::LaunchMode::Direct || mode == RandomCase::LaunchMode::Saved) {
        return array.counts.empty() ? AnyArray(device, array.shape, zero) : rows.value().make_array(zero);
    }
    const HostMemory host(device, array.bytes.size(), mode == RandomCase::LaunchMode::GuardAfter);
    const ArrayMemory memory{.data = host.data(), .shape = array.shape, .owner = host.owner()};
    return array.counts.empty() ? AnyArray::wrap(device, array.type, memory)
                                : rows.value().wrap_array(zero, memory);
}

} // namespace

std::vector<HostArgument> RandomCase::run_interpreter() const {
    const ir::Function function = codegen::lower_floating_point(*kernel.value().ir());
    std::vector<HostArgument> state = arguments;
    const std::int64_t thread_count =
        std::accumulate(dimensions.begin(), dimensions.end(), std::int64_t{1}, std::multiplies());
    for (std::int64_t linear_index = 0; linear_index < thread_count; ++linear_index) {
        Thread thread;
        std::int64_t quotient = linear_index;
        for (std::size_t d = dimensions.size(); d-- > 0; quotient /= dimensions[d]) {
            thread.tid.at(d) = static_cast<int>(quotient % dimensions[d]);
        }
        thread.row = thread.tid[0];
        thread.element = thread.tid[1];
        if (kind == Domain::Kind::Grid ||
            thread.element < (kind == Domain::Kind::EachRow ? 1 : counts[thread.row])) {
            interpret(function, state, thread);
        }
    }
    // On a device, the elements beyond a row's count equal the fill value, which is zero here.
    for (HostArgument& argument : state) {
        auto* array = std::get_if<HostArray>(&argument);
        for (std::size_t row = 0; array != nullptr && row < array->counts.size(); ++row) {
            const std::int64_t used_bytes = std::int64_t{counts[row]} * array->type.size();
            const std::int64_t row_bytes = dimensions[1] * array->type.size();
            std::fill_n(array->bytes.data() + (row * row_bytes) + used_bytes, row_bytes - used_bytes,
                        std::byte{0});
        }
    }
    return state;
}

std::vector<HostArgument> RandomCase::run_on(const Device& device, LaunchMode mode) const {
    const std::optional<Rows> rows =
        kind == Domain::Kind::Grid ? std::nullopt : std::optional(Rows(device, counts, dimensions[1]));
    std::vector<AnyArgument> launch_arguments;
    GraphNames names;
    for (const HostArgument& argument : arguments) {
        if (const auto* array = std::get_if<HostArray>(&argument)) {
            const AnyArray copy = make_array(device, rows, *array, mode);
            copy.write_bytes(array->bytes);
            names.arrays.emplace(std::to_string(launch_arguments.size()), copy);
            launch_arguments.emplace_back(copy);
        } else {
            launch_arguments.emplace_back(std::get<Constant>(argument));
        }
    }
    const auto issue_launch = [&] {
        launch_any(kernel.value(), rows ? Domain(kind, *rows, {}) : Domain(dimensions), launch_arguments);
    };
    if (mode == LaunchMode::Saved) {
        const LoadedGraph loaded = load_graph(device, save_graph(device.capture(issue_launch), names));
        loaded.replay();
        names = loaded.names();
    } else {
        issue_launch();
    }
    std::vector<HostArgument> state = arguments;
    for (const auto& [argument_index, array] : names.arrays) {
        std::get<HostArray>(state[std::stoul(argument_index)]).bytes = read_bytes(array);
    }
    return state;
}

std::optional<std::size_t> find_first_difference(const std::vector<HostArgument>& a,
                                                 const std::vector<HostArgument>& b) {
    for (std::size_t k = 0; k < a.size(); ++k) {
        const auto* array = std::get_if<HostArray>(&a[k]);
        if (array != nullptr &&
            !have_same_bits(array->type.scalar, array->bytes, std::get<HostArray>(b[k]).bytes)) {
            return k;
        }
    }
    return {};
}

} // namespace weft::test
