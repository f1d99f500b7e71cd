/* Updates particles in the application's own memory with a kernel that is compiled at run time.
 *   cc fall.c $(pkg-config --cflags --libs weft) */

#include <stdio.h>
#include <stdlib.h>
#include <weft.h>

enum { PARTICLE_COUNT = 1000 };

struct Particle {
    float position[3];
    const char* label; /* Not part of the wrapped array: the stride skips it. */
};

struct Step {
    weft_device* device;
    weft_kernel* kernel;
    weft_array* positions;
};

static const char* const source_text = "import warp as wp\n"
                                       "@wp.kernel\n"
                                       "def fall(x: wp.array[wp.vec3], drop: float):\n"
                                       "    x[wp.tid()] -= wp.vec3(0.0, drop, 0.0)\n";

static void check_status(weft_status status) {
    if (status != WEFT_OK) {
        fprintf(stderr, "%s\n", weft_last_error());
        exit(EXIT_FAILURE);
    }
}

static weft_status submit_step(void* user) {
    const struct Step* step = user;
    const int64_t thread_count = PARTICLE_COUNT;
    const float drop = 0.25F;
    const weft_argument arguments[] = {{.handle = step->positions}, {.value = &drop, .bytes = sizeof drop}};
    return weft_launch(step->device, step->kernel, 1, &thread_count, arguments, 2);
}

int main(void) {
    static struct Particle particles[PARTICLE_COUNT];
    const weft_memory memory = {.data = particles[0].position,
                                .rank = 1,
                                .shape = {PARTICLE_COUNT},
                                .strides = {sizeof particles[0]}};
    struct Step step = {0};
    weft_source* source = NULL;
    weft_type* vec3 = NULL;
    weft_graph* graph = NULL;

    check_status(weft_device_open("cpu", NULL, &step.device));
    check_status(weft_source_from_text(source_text, "fall.py", &source));
    check_status(weft_source_kernel(source, "fall", &step.kernel));
    check_status(weft_type_find(NULL, "vec3f", &vec3));
    check_status(weft_array_wrap(step.device, vec3, &memory, NULL, NULL, &step.positions));
    check_status(weft_capture(step.device, submit_step, &step, &graph));
    for (int frame = 0; frame < 8; ++frame) {
        check_status(weft_graph_replay(graph, NULL));
    }
    check_status(weft_device_synchronize(step.device));

    void* handles[] = {step.device, step.kernel, step.positions, source, vec3, graph};
    for (size_t k = 0; k < sizeof handles / sizeof handles[0]; ++k) {
        weft_release(handles[k]);
    }
    printf("the last particle is at height %g\n", particles[PARTICLE_COUNT - 1].position[1]);
    return particles[PARTICLE_COUNT - 1].position[1] == -2 ? EXIT_SUCCESS : EXIT_FAILURE;
}
