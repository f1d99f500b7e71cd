/* A host program's plug-in, which is linked to conflicting_library.c. */

int get_host_version(void);
int TBB_runtime_interface_version(void);

int get_plugin_versions(void) {
    return get_host_version() + TBB_runtime_interface_version();
}
