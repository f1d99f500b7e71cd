/* Weft's C API, for C and for any language with a C foreign function interface.
 *
 * A function that can fail returns a status, sets its outputs only on success, and on failure stores a
 * message for weft_last_error. The caller owns every returned handle and must pass it to weft_release. A
 * handle retains its dependencies, so handles may be released in any order. Any thread may use any handle. */

#ifndef WEFT_H
#define WEFT_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): C header */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef enum weft_status {
    WEFT_OK = 0,
    WEFT_USER_ERROR = 1,  /* An invalid argument, shape, setting or input, or a missing device. */
    WEFT_TRACE_ERROR = 2, /* An error in a kernel's source. */
    WEFT_OUT_OF_MEMORY = 3,
    WEFT_KERNEL_FAULT = 4,   /* For example, an out-of-bounds index. The device stays usable. */
    WEFT_DEVICE_ERROR = 5,   /* NVIDIA's driver or compiler failed. */
    WEFT_OUTPUT_ERROR = 6,   /* Writing a file failed. */
    WEFT_INTERNAL_ERROR = 7, /* A bug in Weft. */
    WEFT_NOT_CONVERGED = 8   /* Returned by weft_job_run, which still sets `result`. */
} weft_status;

typedef struct weft_device weft_device;
typedef struct weft_stream weft_stream;
typedef struct weft_source weft_source;
typedef struct weft_type weft_type;
typedef struct weft_kernel weft_kernel;
typedef struct weft_array weft_array;
typedef struct weft_parameter weft_parameter;
typedef struct weft_graph weft_graph;
typedef struct weft_result weft_result;
typedef struct weft_tape weft_tape;
typedef struct weft_structure weft_structure;
struct DLManagedTensor;
struct DLManagedTensorVersioned;

const char* weft_version(void);
/* Returns the message of the calling thread's last failure. It is valid until that thread's next failure. */
const char* weft_last_error(void);
/* Releases a handle of any type. `handle` may be NULL. */
void weft_release(void* handle);

/* Devices and streams */

typedef enum weft_log_level { WEFT_LOG_OUTPUT = 0, WEFT_LOG_WARNING = 1, WEFT_LOG_INFO = 2 } weft_log_level;

typedef struct weft_device_options {
    int32_t threads; /* The maximum number of CPU threads; 0 means all. */
    /* Receives the output of CPU kernels, warnings, and a message for each compilation. It may be called from
     * any thread, but never concurrently, and must not use the device. */
    void (*log)(void* user, weft_log_level level, const char* message);
    void* user;
} weft_device_options;

/* `name` is "cpu", "cuda" or "cuda:N". NULL selects a usable GPU if there is one, else the CPU. `options` may
 * be NULL. */
weft_status weft_device_open(const char* name, const weft_device_options* options, weft_device** device);
/* `name` is valid until `device` is released. */
weft_status weft_device_name(const weft_device* device, const char** name);
/* Waits for all submitted work, and reports the first kernel fault since the previous synchronization. */
weft_status weft_device_synchronize(const weft_device* device);
/* Returns the CUstream on which the device runs launches, copies and fills, or NULL for the CPU. It is valid
 * until `device` is released. */
weft_status weft_device_get_cuda_stream(const weft_device* device, void** cuda_stream);

/* Wraps the application's CUstream or cudaStream_t. While the application captures that stream, replays are
 * added to the application's CUDA graph. */
weft_status weft_stream_wrap(const weft_device* device, void* cuda_stream, weft_stream** stream);

/* Warp source */

weft_status weft_source_from_file(const char* path, weft_source** source);
/* `name` is the file name used in error messages, and may be NULL. */
weft_status weft_source_from_text(const char* text, const char* name, weft_source** source);
/* `names` is valid until `source` is released. */
weft_status weft_source_kernel_names(const weft_source* source, const char* const** names, size_t* count);
weft_status weft_source_kernel(const weft_source* source, const char* name, weft_kernel** kernel);

/* Finds a Warp type, such as "float32" or "vec3f", or a type defined in `source`, which may be NULL. */
weft_status weft_type_find(const weft_source* source, const char* name, weft_type** type);

typedef struct weft_parameter_info {
    const char* name;
    const char* type; /* The Warp type name; for an array, that of its elements. */
    size_t size;      /* The size of `type` in bytes. */
    int32_t rank;     /* 0 if the parameter is not an array. */
    int32_t written;
} weft_parameter_info;

/* `parameters` is valid until `kernel` is released. */
weft_status weft_kernel_parameters(const weft_kernel* kernel, const weft_parameter_info** parameters,
                                   size_t* count);

/* Arrays */

#define WEFT_MAX_RANK 4

typedef struct weft_memory {
    void* data; /* The address of the first element on the array's device. */
    int32_t rank;
    int32_t read_only;
    int64_t shape[WEFT_MAX_RANK];
    int64_t strides[WEFT_MAX_RANK]; /* In bytes. Zero repeats an element along its dimension. */
} weft_memory;

/* Allocates a zero-initialized array. */
weft_status weft_array_create(const weft_device* device, const weft_type* type, int32_t rank,
                              const int64_t* shape, weft_array** array);
/* Wraps the application's memory without copying it. On success, `release(user)` is called, from any thread,
 * once no array or graph uses the memory. `release` may be NULL. If elements overlap, the array is read-only.
 * If all strides are zero and there are several elements, `read_only` must be set. */
weft_status weft_array_wrap(const weft_device* device, const weft_type* type, const weft_memory* memory,
                            void (*release)(void* user), void* user, weft_array** array);
/* Returns the array's layout and address, which never changes. Does not wait for the device. */
weft_status weft_array_memory(const weft_array* array, weft_memory* memory);
/* Returns the Warp name of the element type, valid until `array` is released, and the element size in
 * bytes. */
weft_status weft_array_type(const weft_array* array, const char** name, size_t* size);

/* These transfer all elements, packed in row-major order. Both wait for the device. */
weft_status weft_array_write(const weft_array* array, const void* from, size_t bytes);
weft_status weft_array_read(const weft_array* array, void* to, size_t bytes);

/* These are ordered with launches, and can be captured. `value` points to one element. */
weft_status weft_array_copy(const weft_array* from, const weft_array* to);
weft_status weft_array_fill(const weft_array* array, const void* value, size_t bytes);

/* On success the array owns `tensor`. If `type` is not NULL, the trailing dimensions of the tensor become the
 * components of that type. On a GPU, request `tensor` for the stream from weft_device_get_cuda_stream. */
weft_status weft_array_from_dlpack_versioned(const weft_device* device,
                                             struct DLManagedTensorVersioned* tensor, const weft_type* type,
                                             weft_array** array);
/* The tensor keeps the memory alive until its deleter is called. If `consumer` is NULL, the call waits for
 * the device; otherwise `consumer` waits for the device's stream. */
weft_status weft_array_to_dlpack_versioned(const weft_array* array, const weft_stream* consumer,
                                           struct DLManagedTensorVersioned** tensor);
/* The same for the format before DLPack 1.0, which cannot represent a read-only array. */
weft_status weft_array_from_dlpack(const weft_device* device, struct DLManagedTensor* tensor,
                                   const weft_type* type, weft_array** array);
weft_status weft_array_to_dlpack(const weft_array* array, struct DLManagedTensor** tensor);

/* Launches */

/* Creates a parameter: a value that a graph reads at each replay. It is zero-initialized. */
weft_status weft_parameter_create(const weft_type* type, weft_parameter** parameter);
weft_status weft_parameter_set(const weft_parameter* parameter, const void* value, size_t bytes);

/* Either `handle` is an array or a parameter, or `value` points to `bytes` bytes of the kernel parameter's
 * type. */
typedef struct weft_argument {
    const void* handle;
    const void* value;
    size_t bytes;
} weft_argument;

/* A fault in the kernel is reported by the next call that waits for the device. */
weft_status weft_launch(const weft_device* device, const weft_kernel* kernel, int32_t rank,
                        const int64_t* dimensions, const weft_argument* arguments, size_t count);

/* Graphs */

/* A callback that submits work from the calling thread. If it returns a status other than WEFT_OK, the
 * function that invoked it stops and returns that status. */
typedef weft_status (*weft_body)(void* user);

/* Records the launches, copies and fills of `body`, and compiles them into a graph. */
weft_status weft_capture(const weft_device* device, weft_body body, void* user, weft_graph** graph);
/* Runs `body` `times` times; during a capture, records it once as a loop. If `condition`, an array of one
 * bool or int32, is not NULL, each iteration starts only while its element is nonzero. */
weft_status weft_repeat(const weft_device* device, int32_t times, const weft_array* condition, weft_body body,
                        void* user);
/* `stream` may be NULL. */
weft_status weft_graph_replay(const weft_graph* graph, const weft_stream* stream);

/* A name for an array or parameter handle. */
typedef struct weft_named {
    const char* name;
    const void* handle;
} weft_named;

weft_status weft_graph_save(const weft_graph* graph, const char* path, const weft_named* names, size_t count);
/* Each entry of `arrays` replaces the saved array of the same name. */
weft_status weft_graph_load(const weft_device* device, const char* path, const weft_named* arrays,
                            size_t count, weft_graph** graph);
/* These look up an array or parameter of a loaded graph by the name under which it was saved. */
weft_status weft_graph_array(const weft_graph* graph, const char* name, weft_array** array);
weft_status weft_graph_parameter(const weft_graph* graph, const char* name, weft_parameter** parameter);

/* Gradients */

/* Records `body`, and the derivative of the sum of the final values of `outputs` with respect to the initial
 * values of `inputs`. */
weft_status weft_tape_create(const weft_device* device, weft_body body, void* user,
                             const weft_array* const* inputs, size_t input_count,
                             const weft_array* const* outputs, size_t output_count, weft_tape** tape);
/* Both can be captured. */
weft_status weft_tape_forward(const weft_tape* tape);
weft_status weft_tape_backward(const weft_tape* tape);
/* The gradient array is written by the backward pass. The seed array contains the weight of each output
 * element in the sum, initially 1. */
weft_status weft_tape_gradient(const weft_tape* tape, const weft_array* input, weft_array** gradient);
weft_status weft_tape_seed(const weft_tape* tape, const weft_array* output, weft_array** seed);

/* Hash grids, BVHs and meshes, over arrays of vec3f. Building and refitting can be captured. */

/* `dimensions` has three elements. `capacity` is the maximum number of points. */
weft_status weft_hash_grid_create(const weft_device* device, const int32_t* dimensions, int64_t capacity,
                                  weft_structure** grid);
weft_status weft_hash_grid_build(const weft_structure* grid, const weft_array* points, float radius);
weft_status weft_bvh_create(const weft_array* lowers, const weft_array* uppers, weft_structure** bvh);
/* `indices` has three int32 elements per triangle. `velocities` may be NULL. */
weft_status weft_mesh_create(const weft_array* points, const weft_array* indices,
                             const weft_array* velocities, weft_structure** mesh);
/* Updates a BVH or mesh from the current contents of its arrays: refits it if `rebuild` is 0, and otherwise
 * rebuilds it. */
weft_status weft_structure_update(const weft_structure* structure, int32_t rebuild);
/* Returns the id to pass as a kernel argument. It is valid until `structure` is released. */
weft_status weft_structure_id(const weft_structure* structure, uint64_t* id);

/* Jobs */

/* Runs the driver script `json`. Its paths are relative to the directory `folder`, or to the working
 * directory if `folder` is NULL. Results are written to the directory `out`, or stay on the device if `out`
 * is NULL. With WEFT_NOT_CONVERGED the results are complete, and `result` is set and must be released. */
weft_status weft_job_run(const weft_device* device, const char* json, const char* folder, const char* out,
                         weft_result** result);
/* `report` is JSON text, valid until `result` is released. */
weft_status weft_result_report(const weft_result* result, const char** report);
/* `name` is the name of the array's output file, without ".npy". */
weft_status weft_result_array(const weft_result* result, const char* name, weft_array** array);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size) */

#endif
