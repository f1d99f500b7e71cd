#pragma once

#include <weft/weft.hpp>

#include <filesystem>
#include <ostream>
#include <random>

namespace weft {

template <class T>
std::ostream& operator<<(std::ostream& out, const vec<T, 2>& v) {
    return out << '(' << v.x << ", " << v.y << ')';
}

} // namespace weft

namespace weft::test {

/// Returns an empty string if the variable is not set.
std::string get_environment_variable(const char* name);

/// The device under test: the one that `WEFT_TEST_DEVICE` names, or the CPU by default.
const Device& device();

/// If `device()` is a GPU, returns only that device. Otherwise returns one CPU device per supported
/// instruction set, plus an emulation of the 16-lane predicated AVX-512 code if the host lacks it.
const std::vector<Device>& get_device_variants();

/// Whether `a` and `b` are bit-identical, treating all NaNs as equal.
bool have_same_bits(Scalar type, std::span<const std::byte> a, std::span<const std::byte> b);
bool have_same_bits(const AnyArray& a, const AnyArray& b);

std::vector<std::byte> read_bytes(const AnyArray& array);

/// Returns the number of `operator new` calls on all threads.
std::int64_t get_allocation_count();

/// Applies `function` elementwise to `inputs` in a kernel, with one thread per element.
template <class Function, class... Inputs>
auto map(const Device& target_device, const Function& function, const std::vector<Inputs>&... inputs) {
    using Result = detail::HostOf<std::invoke_result_t<Function, Var<Inputs>...>>;
    const Kernel kernel{
        "map", [&](Array<Result> out, Array<const Inputs>... in) { out[tid()] = function(in[tid()]...); }};
    const std::int64_t count = std::min({std::ssize(inputs)...});
    const DeviceArray<Result> results(target_device, count);
    launch(kernel, count, results, DeviceArray<Inputs>(target_device, inputs)...);
    return results.read();
}

template <class Function, class... Inputs>
auto map(const Function& function, const std::vector<Inputs>&... inputs) {
    return map(device(), function, inputs...);
}

/// A random number generator whose sequence is the same with every standard library, which the standard
/// distributions do not guarantee.
class Random {
public:
    explicit Random(std::uint64_t seed) : engine_(seed) {}

    std::uint64_t draw_bits() { return engine_(); }
    int draw_int(std::size_t limit) { return static_cast<int>(engine_() % limit); }
    bool draw_bool(int percent) { return draw_int(100) < percent; }
    double draw_real(double low, double high) {
        return low + ((high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53);
    }

    template <class Range>
    const auto& choose(const Range& choices) {
        return *std::next(std::begin(choices), draw_int(std::size(choices)));
    }

private:
    std::mt19937_64 engine_;
};

/// A new directory that the destructor deletes recursively.
class TemporaryDirectory {
public:
    TemporaryDirectory();
    ~TemporaryDirectory();
    TemporaryDirectory(const TemporaryDirectory&) = delete;
    TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

    std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
    std::filesystem::path write(const std::string& name, std::string_view contents) const;

private:
    std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

struct CommandResult {
    int status = 0;
    std::string output; ///< Standard output and standard error.
};

CommandResult run_shell(const std::string& command);

/// Runs the `weft` executable in the test program's directory. `environment_prefix` is prepended to the shell
/// command, for example to set variables.
CommandResult run_weft(const std::string& arguments, const std::string& environment_prefix = "");

} // namespace weft::test
