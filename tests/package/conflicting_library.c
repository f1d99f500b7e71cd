/* Substitutes for a host program's incompatible oneTBB or METIS. It defines functions that Weft also uses,
 * and one that Weft's versions lack. */

#include <stdlib.h>

int get_host_version(void) {
    return -1;
}

int TBB_runtime_interface_version(void) {
    return -1;
}

void initialize_task_arena(void) __asm__("_ZN3tbb6detail2r110initializeERNS0_2d115task_arena_baseE");
void initialize_task_arena(void) {
    abort();
}

void METIS_ComputeVertexSeparator(void) {
    abort();
}

void gk_malloc_init(void) {
    abort();
}
