#include "codegen/cuda/nvrtc.hpp"

#include "codegen/cuda/shared_library.hpp"

#include <weft/dsl/join_text.hpp>

#include <nvrtc.h>

#include <algorithm>
#include <format>
#include <map>
#include <memory>
#include <mutex>
#include <regex>

namespace weft::codegen::cuda {
namespace {

constexpr int min_major = 12;
constexpr int max_known_major = 14;

std::vector<std::string> list_library_candidates(int max_major) {
    std::vector<std::string> names;
    for (int major = std::min(max_major, max_known_major); major >= min_major; --major) {
        for (const char* directory : {"", WEFT_CUDA_LIBRARY_DIR "/", "/usr/local/cuda/lib64/"}) {
            names.push_back(std::format("{}libnvrtc.so.{}", directory, major));
        }
    }
    return names;
}

#define WEFT_NVRTC(function) library_.require_symbol<decltype(&(function))>(#function)

class LoadedNvrtc final : public Nvrtc {
public:
    explicit LoadedNvrtc(int max_major)
        : library_("WEFT_NVRTC", list_library_candidates(max_major),
                   "NVRTC was not found: install the CUDA toolkit, version 12 or newer but no newer than the "
                   "driver, or set WEFT_NVRTC to its libnvrtc") {
        check_result(WEFT_NVRTC(nvrtcVersion)(&major_, &minor_));
        int count = 0;
        check_result(WEFT_NVRTC(nvrtcGetNumSupportedArchs)(&count));
        architectures_.resize(count);
        check_result(WEFT_NVRTC(nvrtcGetSupportedArchs)(architectures_.data()));
    }

    int get_version() const override { return (1000 * major_) + (10 * minor_); }

    std::string get_fingerprint() const override {
        return std::format("NVRTC {}.{} {}", major_, minor_, library_.path());
    }

    int choose_architecture(int architecture) const override {
        const auto upper_bound = std::ranges::upper_bound(architectures_, architecture);
        const int chosen = upper_bound == architectures_.begin() ? architecture : upper_bound[-1];
        require_architecture(chosen);
        return chosen;
    }

    std::string compile(const Source& source, int architecture, Output output) const override {
        const Program program = compile_program(source, architecture, {});
        return output == Output::Ptx
                   ? fetch_text(program.get(), WEFT_NVRTC(nvrtcGetPTXSize), WEFT_NVRTC(nvrtcGetPTX))
                   : fetch_bytes(program.get(), WEFT_NVRTC(nvrtcGetCUBINSize), WEFT_NVRTC(nvrtcGetCUBIN));
    }

    Resources measure_resources(const Source& source, int architecture) const override {
        const std::string log =
            fetch_log(compile_program(source, architecture, {"--ptxas-options=-v"}).get());
        const auto find_number = [&](const char* pattern) {
            std::smatch match;
            return std::regex_search(log, match, std::regex(pattern)) ? std::stoi(match[1]) : 0;
        };
        return {find_number(R"(Used (\d+) registers)"), find_number(R"((\d+) bytes spill stores)")};
    }

private:
    using GetSize = decltype(&nvrtcGetPTXSize);
    using GetBytes = decltype(&nvrtcGetPTX);
    using Program = std::shared_ptr<std::remove_pointer_t<nvrtcProgram>>;

    void require_architecture(int architecture) const {
        if (!std::ranges::contains(architectures_, architecture)) {
            throw UserError(
                std::format("NVRTC {}.{} cannot compile for sm_{}; supported architectures: sm_{}", major_,
                            minor_, architecture, join_text(architectures_, ", sm_")));
        }
    }

    Program compile_program(const Source& source, int architecture, std::vector<const char*> options) const {
        require_architecture(architecture);
        nvrtcProgram created = nullptr;
        check_result(
            WEFT_NVRTC(nvrtcCreateProgram)(&created, source.text.c_str(), "weft.cu", 0, nullptr, nullptr));
        Program program(
            created, [destroy = WEFT_NVRTC(nvrtcDestroyProgram)](nvrtcProgram handle) { destroy(&handle); });

        const std::string target = std::format("--gpu-architecture=sm_{}", architecture);
        options.insert(options.end(), {target.c_str(), "--std=c++17", "--fmad=false", "--ftz=false",
                                       "--prec-div=true", "--prec-sqrt=true"});
        const nvrtcResult result =
            WEFT_NVRTC(nvrtcCompileProgram)(created, static_cast<int>(options.size()), options.data());
        if (result == NVRTC_ERROR_COMPILATION) {
            throw InternalError(
                std::format("NVRTC failed to compile {}:\n{}", source.entry, fetch_log(created)));
        }
        check_result(result);
        return program;
    }

    std::string fetch_log(nvrtcProgram program) const {
        return fetch_text(program, WEFT_NVRTC(nvrtcGetProgramLogSize), WEFT_NVRTC(nvrtcGetProgramLog));
    }

    void check_result(nvrtcResult result) const {
        if (result != NVRTC_SUCCESS) {
            throw DeviceError(
                std::format("{} failed: {}", library_.path(), WEFT_NVRTC(nvrtcGetErrorString)(result)));
        }
    }

    std::string fetch_bytes(nvrtcProgram program, GetSize get_size, GetBytes get_bytes) const {
        std::size_t size = 0;
        check_result(get_size(program, &size));
        std::string bytes(size, '\0');
        check_result(get_bytes(program, bytes.data()));
        return bytes;
    }

    /// Strips the null terminator, which NVRTC includes in the size of a string.
    std::string fetch_text(nvrtcProgram program, GetSize get_size, GetBytes get_bytes) const {
        const std::string bytes = fetch_bytes(program, get_size, get_bytes);
        return bytes.substr(0, bytes.find('\0'));
    }

    SharedLibrary library_;
    int major_ = 0;
    int minor_ = 0;
    std::vector<int> architectures_;
};

#undef WEFT_NVRTC

} // namespace

const Nvrtc& Nvrtc::load(int max_major) {
    static std::mutex mutex;
    static auto* const loaded = new std::map<int, LoadedNvrtc>; // Never destroyed: used at exit.
    const std::scoped_lock lock(mutex);
    return loaded->try_emplace(max_major, max_major).first->second;
}

} // namespace weft::codegen::cuda
