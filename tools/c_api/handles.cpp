#include "tools/c_api/handles.hpp"

#include "tools/jobs/run.hpp"

#include <format>

namespace weft::c_api {
namespace {

/// A fixed-size buffer, so that reporting an error never allocates or fails, even during thread exit.
thread_local std::array<char, 4096> last_error_message{};

weft_status record_error(weft_status status, std::string_view message) {
    last_error_message.at(message.copy(last_error_message.data(), last_error_message.size() - 1)) = '\0';
    return status;
}

} // namespace

weft_status translate_exception() noexcept {
    try {
        throw;
    } catch (const CallbackFailed& failure) {
        return failure.status;
    } catch (const TraceError& error) {
        return record_error(WEFT_TRACE_ERROR, error.what());
    } catch (const OutOfMemory& error) {
        return record_error(WEFT_OUT_OF_MEMORY, error.what());
    } catch (const std::bad_alloc&) {
        return record_error(WEFT_OUT_OF_MEMORY, "the host is out of memory");
    } catch (const UserError& error) {
        return record_error(WEFT_USER_ERROR, error.what());
    } catch (const jobs::NotConverged& error) {
        return record_error(WEFT_NOT_CONVERGED, error.what());
    } catch (const KernelFault& error) {
        return record_error(WEFT_KERNEL_FAULT, error.what());
    } catch (const DeviceError& error) {
        return record_error(WEFT_DEVICE_ERROR, error.what());
    } catch (const OutputError& error) {
        return record_error(WEFT_OUTPUT_ERROR, error.what());
    } catch (const std::filesystem::filesystem_error& error) {
        return record_error(WEFT_OUTPUT_ERROR, error.what());
    } catch (const std::exception& error) {
        return record_error(WEFT_INTERNAL_ERROR, error.what());
    } catch (...) {
        return record_error(WEFT_USER_ERROR, "a callback threw an exception");
    }
}

void throw_argument_error(const char* name, const char* reason) {
    throw UserError(std::format("the argument \"{}\" {}", name, reason));
}

Shape make_shape(std::int32_t rank, const std::int64_t* extents) {
    if (rank < 1 || rank > max_rank) {
        throw UserError(std::format("rank must be from 1 to {}, not {}", max_rank, rank));
    }
    const std::span shape = make_span(extents, rank, "shape");
    return {shape.begin(), shape.end()};
}

std::function<void()> wrap_callback(weft_body body, void* user) {
    return [body = WEFT_NON_NULL(body), user] {
        if (const weft_status status = body(user); status != WEFT_OK) {
            throw CallbackFailed{status};
        }
    };
}

Constant make_constant(Type type, const void* value, std::size_t bytes, const std::string& name) {
    if (value == nullptr || bytes != static_cast<std::size_t>(type.size())) {
        throw UserError(std::format("{} has type {} and size {} bytes, but the value has {} bytes", name,
                                    get_warp_type_name(type), type.size(), value != nullptr ? bytes : 0));
    }
    return {type, value};
}

} // namespace weft::c_api

const char* weft_version() {
    return WEFT_VERSION;
}

const char* weft_last_error() {
    return weft::c_api::last_error_message.data();
}

void weft_release(void* handle) {
    delete static_cast<weft::c_api::Handle*>(handle);
}
