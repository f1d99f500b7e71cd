#pragma once

#include "tests/cuda_emulator/gpu.hpp"

#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <variant>

// NOLINTBEGIN(readability-identifier-naming): cuda.h names what its handles point to
struct CUctx_st {
    int architecture;
    int max_shared_bytes;
    int retain_count = 0;
    CUresult sticky_error = CUDA_SUCCESS;
};

struct CUstream_st {
    struct Capture {
        CUgraph graph;
        std::vector<CUgraphNode> dependencies;
        bool invalidated = false;
    };

    CUcontext context;
    std::optional<Capture> capture;
    std::deque<std::function<void()>> pending;
    std::uint64_t completed_count = 0;
};

struct CUevent_st {
    /// One call of cuEventRecord.
    struct Record {
        std::shared_ptr<CUstream_st> stream;
        std::uint64_t position = 0;
        std::optional<std::chrono::steady_clock::time_point> time;
    };

    CUcontext context;
    std::shared_ptr<Record> latest;
};

struct CUfunc_st {
    CUcontext context;
    std::weak_ptr<const cuda_emulator::Library> library;
    int max_shared_bytes = 48 << 10;
    unsigned max_cluster_size = 8;
};

struct CUmod_st {
    CUcontext context;
    std::shared_ptr<const cuda_emulator::Library> library;
    CUfunction function = nullptr;
};

struct CUgraphNode_st {
    struct Conditional {
        std::shared_ptr<unsigned> value; ///< Its address is the handle.
        bool is_loop = false;
        CUgraph body = nullptr;
        std::vector<CUgraphNode_st> instance; ///< The body's nodes, once instantiated.
    };

    CUgraph graph;
    std::size_t index;
    std::vector<std::size_t> dependencies;
    std::variant<cuda_emulator::Launch, CUDA_MEMCPY3D, Conditional> work;
};

/// Destroying the last copy calls the user object's destructor.
struct CUuserObject_st {
    std::shared_ptr<void> reference;
};

struct CUgraph_st {
    std::vector<CUgraphNode> nodes;
    std::vector<std::shared_ptr<unsigned>> unused_handles;
    std::vector<CUuserObject_st> user_objects;
};

struct CUgraphExec_st {
    CUgraph source;
    std::vector<CUgraphNode_st> nodes;
    std::vector<CUuserObject_st> user_objects;
};
// NOLINTEND(readability-identifier-naming)

namespace cuda_emulator {

/// The live objects of one type. An unknown handle is rejected without being dereferenced.
template <class T>
class HandleTable {
public:
    T* add(T object) {
        const auto owner = std::make_shared<T>(std::move(object));
        ++get_controls().live_object_count;
        return (live_[owner.get()] = owner).get();
    }

    const std::shared_ptr<T>& get_shared(T* handle) const {
        require(live_.contains(handle), CUDA_ERROR_INVALID_HANDLE);
        return live_.at(handle);
    }

    T& operator[](T* handle) const { return *get_shared(handle); }

    void remove(T* handle) {
        require(live_.erase(handle) == 1, CUDA_ERROR_INVALID_HANDLE);
        --get_controls().live_object_count;
    }

    const std::map<T*, std::shared_ptr<T>>& get_all() const { return live_; }

private:
    std::map<T*, std::shared_ptr<T>> live_;
};

} // namespace cuda_emulator
