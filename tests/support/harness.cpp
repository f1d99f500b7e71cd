#include "tests/support/harness.hpp"

#include "codegen/cpu/target.hpp"
#include "runtime/core/context.hpp"
#include "runtime/cpu/cpu_backend.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <fstream>
#include <sstream>

namespace weft::test {
namespace {

template <class Real, class Wide = Real>
bool are_both_nan(const std::byte* a, const std::byte* b) {
    std::array<Real, 2> values{};
    std::memcpy(values.data(), a, sizeof(Real));
    std::memcpy(&values[1], b, sizeof(Real));
    return std::isnan(static_cast<Wide>(values[0])) && std::isnan(static_cast<Wide>(values[1]));
}

} // namespace

std::string get_environment_variable(const char* name) {
    const char* value = std::getenv(name); // NOLINT(concurrency-mt-unsafe)
    return value != nullptr ? value : "";
}

const Device& device() {
    static const Device test_device = Device::open(get_environment_variable("WEFT_TEST_DEVICE").empty()
                                                       ? "cpu"
                                                       : get_environment_variable("WEFT_TEST_DEVICE"));
    return test_device;
}

const std::vector<Device>& get_device_variants() {
    static const std::vector<Device> variants = [] {
        std::vector<Device> devices;
        for (const codegen::cpu::Target& target : codegen::cpu::get_host_targets()) {
            devices.push_back(Device::cpu({.instruction_set = target.name}));
        }
        // LLVM legalizes AVX-512 masks, gathers and scatters for any processor, so that path can be emulated.
        if (codegen::cpu::Target emulated = codegen::cpu::find_host_target({});
            !emulated.has_mask_registers) {
            emulated.lane_count = 16;
            emulated.has_mask_registers = true;
            devices.emplace_back(std::make_shared<runtime::Context>(runtime::make_cpu_backend(emulated, {})));
        }
        return device().name() == "cpu" ? devices : std::vector{device()};
    }();
    return variants;
}

bool have_same_bits(Scalar type, std::span<const std::byte> a, std::span<const std::byte> b) {
    const std::size_t size = get_scalar_size(type);
    bool is_equal = a.size() == b.size();
    for (std::size_t offset = 0; is_equal && offset < a.size(); offset += size) {
        is_equal = std::memcmp(&a[offset], &b[offset], size) == 0 ||
                   (type == Scalar::F16 && are_both_nan<half, float>(&a[offset], &b[offset])) ||
                   (type == Scalar::F32 && are_both_nan<float>(&a[offset], &b[offset])) ||
                   (type == Scalar::F64 && are_both_nan<double>(&a[offset], &b[offset]));
    }
    return is_equal;
}

bool have_same_bits(const AnyArray& a, const AnyArray& b) {
    return have_same_bits(a.type().scalar, read_bytes(a), read_bytes(b));
}

std::vector<std::byte> read_bytes(const AnyArray& array) {
    std::vector<std::byte> bytes(array.size() * array.type().size());
    array.read_bytes(bytes);
    return bytes;
}

TemporaryDirectory::TemporaryDirectory() {
    std::string name = std::filesystem::temp_directory_path() / "weft-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) {
        throw std::system_error(errno, std::generic_category(), name);
    }
    path_ = name;
}

TemporaryDirectory::~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TemporaryDirectory::write(const std::string& name, std::string_view contents) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << contents;
    return path_ / name;
}

std::string read_file(const std::filesystem::path& path) {
    std::ostringstream contents;
    contents << std::ifstream(path, std::ios::binary).rdbuf();
    return contents.str();
}

CommandResult run_shell(const std::string& command) {
    const TemporaryDirectory directory;
    const std::string redirected = std::format("{} >'{}' 2>&1", command, (directory / "output").string());
    // NOLINTNEXTLINE(concurrency-mt-unsafe, bugprone-command-processor): tests run shell commands
    const int status = std::system(redirected.c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(directory / "output")};
}

CommandResult run_weft(const std::string& arguments, const std::string& environment_prefix) {
    const std::filesystem::path program =
        std::filesystem::read_symlink("/proc/self/exe").parent_path() / "weft";
    return run_shell(std::format("{} '{}' {}", environment_prefix, program.string(), arguments));
}

} // namespace weft::test
