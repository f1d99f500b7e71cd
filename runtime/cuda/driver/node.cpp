#include "runtime/cuda/driver/node.hpp"

#include <algorithm>
#include <utility>

namespace weft::runtime::cuda {

Gpu::Gpu(CUdevice device, const codegen::cuda::Nvrtc& nvrtc, Limits limits, const DeviceOptions& options)
    : context(std::make_shared<PrimaryContext>(device)),
      planner(limits, ScheduleOptions::parse(options.gpu_schedule), get_device_address),
      modules(context, nvrtc, limits, options), faults(context, context->make_stream()) {}

Node::Node(const Copy& copy) {
    copy_.srcMemoryType = copy_.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy_.srcDevice = get_device_address(*copy.from);
    copy_.dstDevice = get_device_address(*copy.to);
    copy_.WidthInBytes = copy.to->size() * copy.to->type().size();
    copy_.Height = copy_.Depth = 1;
}

void Node::bind(Gpu& gpu, LoadedKernel kernel) {
    kernel_ = std::move(kernel);
    plan_.words[codegen::cuda::fault_word] = gpu.faults.address();
    for (const Binding& binding : plan_.bindings) {
        origins_.push_back(gpu.faults.register_launch(binding));
        plan_.words[binding.launch_position] = static_cast<std::uint32_t>(origins_.back()->id);
        if (binding.launch->has_parameters()) {
            parameterized_bindings_.push_back(&binding);
        }
    }
    if (plan_.fused.scratch_bytes > 0) {
        allocate_scratch(gpu);
    }
    if (plan_.source->passing == codegen::cuda::ArgumentPassing::Indirect) {
        table_.emplace(gpu.context, plan_.words.size());
    }
}

/// Limits the grid to the number of resident blocks, which fetch rows from a queue.
void Node::allocate_scratch(Gpu& gpu) {
    int resident_blocks = 0;
    get_driver().OccupancyMaxActiveBlocksPerMultiprocessor(
        &resident_blocks, kernel_.function, plan_.block_size,
        static_cast<std::size_t>(plan_.fused.shared_bytes));
    plan_.block_count = std::min(plan_.block_count, std::int64_t{std::max(resident_blocks, 1)} *
                                                        gpu.planner.limits().multiprocessor_count);
    scratch_ = gpu.context->allocate(codegen::cuda::row_queue_bytes +
                                     (plan_.block_count * plan_.fused.scratch_bytes));
    plan_.words[codegen::cuda::scratch_word] = to_device_pointer(scratch_.get());
}

bool Node::refresh(CUstream stream) {
    bool changed = false;
    for (const Binding* binding : parameterized_bindings_) {
        for_each_parameter_word(*binding->kernel, *binding->launch,
                                [&](std::size_t slot, std::uint64_t word) {
            changed |= std::exchange(plan_.words[binding->slot_positions[slot]], word) != word;
        });
    }
    if (scratch_ && !is_initialized_) {
        get_driver().MemsetD8Async(to_device_pointer(scratch_.get()), 0,
                                   std::size_t{codegen::cuda::row_queue_bytes}, stream);
    }
    if (table_ && (changed || !is_initialized_)) {
        is_initialized_ = false; // In case the upload throws.
        table_->upload(plan_.words, stream);
    }
    is_initialized_ = true;
    return changed && !table_;
}

CUDA_KERNEL_NODE_PARAMS Node::make_kernel_parameters() {
    parameter_ = table_ ? static_cast<void*>(&table_->address) : plan_.words.data();
    return {.func = kernel_.function,
            .gridDimX = static_cast<unsigned>(plan_.block_count),
            .gridDimY = 1,
            .gridDimZ = 1,
            .blockDimX = static_cast<unsigned>(plan_.block_size),
            .blockDimY = 1,
            .blockDimZ = 1,
            .sharedMemBytes = static_cast<unsigned>(plan_.fused.shared_bytes),
            .kernelParams = &parameter_};
}

void Node::launch(CUstream stream) {
    if (get_plan() == nullptr) {
        return get_driver().MemcpyDtoDAsync(copy_.dstDevice, copy_.srcDevice, copy_.WidthInBytes, stream);
    }
    const CUDA_KERNEL_NODE_PARAMS p = make_kernel_parameters();
    get_driver().LaunchKernel(p.func, p.gridDimX, 1U, 1U, p.blockDimX, 1U, 1U, p.sharedMemBytes, stream,
                              p.kernelParams, nullptr);
}

CUgraphNode Node::add_to_graph(CUgraph graph, const std::vector<CUgraphNode>& dependencies,
                               CUcontext context) {
    CUgraphNode node = nullptr;
    const CUgraphNode* first = dependencies.empty() ? nullptr : dependencies.data();
    if (get_plan() == nullptr) {
        get_driver().GraphAddMemcpyNode(&node, graph, first, dependencies.size(), &copy_, context);
    } else {
        const CUDA_KERNEL_NODE_PARAMS parameters = make_kernel_parameters();
        get_driver().GraphAddKernelNode(&node, graph, first, dependencies.size(), &parameters);
    }
    return node;
}

void Node::update(CUgraphExec graph, CUgraphNode node) {
    const CUDA_KERNEL_NODE_PARAMS parameters = make_kernel_parameters();
    get_driver().GraphExecKernelNodeSetParams(graph, node, &parameters);
}

} // namespace weft::runtime::cuda
