/* Has no MPI of its own: loads a program as a plugin, as interpreters do, runs it and unloads it. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!plugin || dlsym(dlopen(NULL, RTLD_NOW), "MPI_Init")) {
        fprintf(stderr, "%s\n", plugin ? "MPI is in the global scope" : dlerror());
        return 1;
    }
    int status = ((int (*)(void))dlsym(plugin, "main"))();
    return status | dlclose(plugin);
}
