// The emulated NVRTC. Its "cubin" is a host shared library, built by the compiler that built the tests. If
// WEFT_EMULATOR_REAL_NVRTC is set, the NVRTC library at that path must also accept the source.

#include "tests/cuda_emulator/controls.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <format>
#include <fstream>
#include <regex>
#include <set>
#include <sstream>

struct _nvrtcProgram { // NOLINT(bugprone-reserved-identifier, readability-identifier-naming): NVIDIA's name
    std::string source;
    std::string log;
    std::string image;
    std::string ptx; ///< The image in hexadecimal, since PTX is text.
};

namespace {

namespace fs = std::filesystem;

constexpr std::array architectures{75, 80, 86, 89, 90, 100, 120};

std::string read_file(const fs::path& path) {
    std::ostringstream contents;
    contents << std::ifstream(path, std::ios::binary).rdbuf();
    return contents.str();
}

/// Returns the directory of this library, which also contains the emulator's headers.
fs::path get_library_directory() {
    Dl_info info{};
    ::dladdr(reinterpret_cast<void*>(&read_file), &info);
    return fs::path(info.dli_fname).parent_path();
}

std::string generate_descriptor(const std::string& source) {
    std::smatch entry;
    const std::string tail = source.substr(std::min(source.rfind("__global__"), source.size()));
    if (!std::regex_search(
            tail, entry,
            std::regex(
                R"(^__global__ void (?:__launch_bounds__\((\d+), \d+\) )?(?:__cluster_dims__\((\d+), 1, 1\) )?(\w+)\()"))) {
        return "\n#error no __global__ function\n";
    }
    return std::format(R"(
alignas(16) unsigned char shared[1 << 18];
typedef decltype(emulator_deduce_parameter({0})) EmulatorParameter;
static void emulator_run(const cuda_emulator::Thread* thread, const void* parameter) {{
    emulator_thread = thread;
    {0}(*(const EmulatorParameter*)parameter);
}}
extern "C" {{ cuda_emulator::Kernel emulator_kernel = {{"{0}", sizeof(EmulatorParameter), {1}, {2}, shared, sizeof(shared), emulator_run}}; }}
)",
                       entry.str(3), entry[1].matched ? entry.str(1) : "1024",
                       entry[2].matched ? entry.str(2) : "1");
}

bool build_for_host(_nvrtcProgram& program, int architecture, bool allows_contraction) {
    std::string directory = fs::temp_directory_path() / "weft-emulator-XXXXXX";
    if (::mkdtemp(directory.data()) == nullptr) {
        return false;
    }
    std::ofstream(directory + "/kernel.cpp") << program.source << generate_descriptor(program.source);
    // Signed overflow is also undefined on the GPU, so it traps.
    const std::string command = std::format(
        "'{0}' -std=c++17 -O1 -march=native -w -shared -fPIC -nostdlib -fno-strict-aliasing "
        "-ffp-contract={1} "
        "-fsanitize=signed-integer-overflow,shift-exponent,alignment -fsanitize-undefined-trap-on-error "
        "-include '{2}/cuda_language.hpp' '{3}/kernel.cpp' -o '{3}/kernel.so' -lm -lc 2>'{3}/log'",
        WEFT_HOST_COMPILER, allows_contraction ? "fast -O2" : "off", get_library_directory().string(),
        directory);
    // NOLINTNEXTLINE(concurrency-mt-unsafe, bugprone-command-processor): thread-safe in glibc
    const bool built = std::system(command.c_str()) == 0;
    program.log = read_file(directory + "/log");
    if (built) {
        const std::string library = read_file(directory + "/kernel.so");
        const cuda_emulator::ImageHeader header{.library_bytes = library.size(),
                                                .architecture = architecture};
        program.image = std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + library;
        program.ptx = cuda_emulator::ptx_prefix;
        for (const unsigned char byte : program.image) {
            std::format_to(std::back_inserter(program.ptx), "{:02x}", byte);
        }
    }
    fs::remove_all(directory);
    return built;
}

#define REAL(function) reinterpret_cast<decltype(&(function))>(::dlsym(real, #function))

bool compile_with_real_nvrtc(_nvrtcProgram& program, int count, const char* const* options) {
    const char* path = std::getenv("WEFT_EMULATOR_REAL_NVRTC"); // NOLINT(concurrency-mt-unsafe)
    if (path == nullptr) {
        return true;
    }
    void* real = ::dlopen(path, RTLD_NOW | RTLD_LOCAL);
    nvrtcProgram real_program = nullptr;
    if (real == nullptr || REAL(nvrtcCreateProgram)(&real_program, program.source.c_str(), "kernel.cu", 0,
                                                    nullptr, nullptr) != NVRTC_SUCCESS) {
        program.log = std::format("cannot create a program with the NVRTC library {}", path);
        return false;
    }
    std::size_t cubin_bytes = 0;
    const bool accepted = REAL(nvrtcCompileProgram)(real_program, count, options) == NVRTC_SUCCESS &&
                          REAL(nvrtcGetCUBINSize)(real_program, &cubin_bytes) == NVRTC_SUCCESS &&
                          cubin_bytes > 0;
    std::size_t size = 0;
    REAL(nvrtcGetProgramLogSize)(real_program, &size);
    program.log.resize(size);
    REAL(nvrtcGetProgramLog)(real_program, program.log.data());
    REAL(nvrtcDestroyProgram)(&real_program);
    return accepted;
}

nvrtcResult get_field_size(nvrtcProgram program, std::string _nvrtcProgram::* field,
                           std::size_t terminator_bytes, std::size_t* size) {
    if (program == nullptr) {
        return NVRTC_ERROR_INVALID_PROGRAM;
    }
    *size = (program->*field).size() + terminator_bytes;
    return NVRTC_SUCCESS;
}

nvrtcResult copy_field(nvrtcProgram program, std::string _nvrtcProgram::* field, std::size_t terminator_bytes,
                       char* destination) {
    if (program == nullptr) {
        return NVRTC_ERROR_INVALID_PROGRAM;
    }
    std::copy_n((program->*field).c_str(), (program->*field).size() + terminator_bytes, destination);
    return NVRTC_SUCCESS;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
const char* nvrtcGetErrorString(nvrtcResult result) {
    return result == NVRTC_ERROR_INVALID_OPTION ? "NVRTC_ERROR_INVALID_OPTION" : "NVRTC_ERROR";
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
    *major = 13;
    *minor = 0;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
    *count = architectures.size();
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* output) {
    std::ranges::copy(architectures, output);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/,
                               int header_count, const char* const* /*texts*/, const char* const* /*names*/) {
    if (program == nullptr || source == nullptr || header_count != 0) {
        return NVRTC_ERROR_INVALID_INPUT;
    }
    *program = new _nvrtcProgram{source};
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
    delete *program;
    *program = nullptr;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
    std::set<std::string> remaining_options(options, options + count);
    const bool allows_contraction = remaining_options.erase("--fmad=false") == 0;
    for (const char* ignored_option :
         {"--std=c++17", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--ptxas-options=-v"}) {
        remaining_options.erase(ignored_option);
    }
    const auto* architecture = std::ranges::find_if(architectures, [&](int number) {
        return remaining_options.contains(std::format("--gpu-architecture=sm_{}", number));
    });
    if (remaining_options.size() != 1 || architecture == architectures.end()) {
        return NVRTC_ERROR_INVALID_OPTION;
    }
    const bool compiled = compile_with_real_nvrtc(*program, count, options) &&
                          build_for_host(*program, *architecture, allows_contraction);
    return compiled ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
    return get_field_size(program, &_nvrtcProgram::log, 1, size);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* destination) {
    return copy_field(program, &_nvrtcProgram::log, 1, destination);
}
nvrtcResult nvrtcGetPTXSize(nvrtcProgram program, std::size_t* size) {
    return get_field_size(program, &_nvrtcProgram::ptx, 1, size);
}
nvrtcResult nvrtcGetPTX(nvrtcProgram program, char* destination) {
    return copy_field(program, &_nvrtcProgram::ptx, 1, destination);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
    return get_field_size(program, &_nvrtcProgram::image, 0, size);
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* destination) {
    return copy_field(program, &_nvrtcProgram::image, 0, destination);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
